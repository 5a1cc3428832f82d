package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// asCommand makes the test binary act as the command.
const asCommand = "THUMBNAILS_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	remote.ServeIfWorker()
	if os.Getenv(asCommand) != "" {
		go confirmSignal()
		main()
	}
	testutil.Main(m)
}

// confirmSignal writes a line to standard error once standard input has ended and a
// signal has canceled main's context, which is when the goroutine that waits for one ends.
func confirmSignal() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	dump := make([]byte, 1<<20)
	for bytes.Contains(dump[:runtime.Stack(dump, true)], []byte("created by os/signal.NotifyContext")) {
		runtime.Gosched()
	}
	fmt.Fprintln(os.Stderr, "signal seen")
}

type outcome struct {
	status         int
	stdout, stderr string
}

func command(t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

// folder makes a folder of fixtures by the given names. No fixture means a file of text.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, fixture := range files {
		data := []byte("not a picture")
		if fixture != "" {
			data = read(t, "thumb", "testdata", fixture)
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func list(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func decoded(t *testing.T, dir, name string) *image.Gray {
	t.Helper()
	img, err := jpeg.Decode(strings.NewReader(string(read(t, dir, name))))
	require.NoError(t, err, name)
	return img.(*image.Gray)
}

func TestNoFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	got := command(t)
	require.Equal(t, exitOK, got.status, got.stderr)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "Processed 4 of 4 files")
	assert.Len(t, list(t, "thumbnails"), 4)
	assert.Equal(t, image.Pt(800, 533), decoded(t, "thumbnails", "dendrite_thumb.jpg").Rect.Size())
}

func TestFolder(t *testing.T) {
	in := folder(t, map[string]string{
		"a.jpg": "baseline.jpg", "a.png": "alpha.png", "写真.WebP": "exif8.webp",
		"._a.jpg": "", ".DS_Store": "", "a.xmp": "",
	})
	require.NoError(t, os.Mkdir(filepath.Join(in, "album.jpg"), 0o700))
	out := filepath.Join(t.TempDir(), "new", "folder")

	got := command(t, "-in", in, "-out", out, "-width", "48", "-workers", "3")
	require.Equal(t, exitOK, got.status, got.stderr)
	assert.Regexp(t, `^a.jpg     → a.jpg_thumb.jpg  \(48x32, 0\.\d KB\)
a.png     → a.png_thumb.jpg  \(48x32, 0\.\d KB\)
写真.WebP → 写真_thumb.jpg  \(48x32, 0\.\d KB\)

Processed 3 of 3 files, \d\.\d KB in total, into .*folder
Subfolders and other files left out: 2
$`, got.stdout)
	assert.Len(t, list(t, out), 3)
	assert.InDelta(t, 150, decoded(t, out, "a.jpg_thumb.jpg").GrayAt(36, 8).Y, 3)
	assert.InDelta(t, 255, decoded(t, out, "a.png_thumb.jpg").GrayAt(36, 8).Y, 3)
}

func TestSubfolders(t *testing.T) {
	in := folder(t, map[string]string{
		"a.jpg": "grey.jpg", "trip/a.jpg": "baseline.jpg", "trip/day 1/b.png": "rgb.png", "trip/bad.jpg": "",
		"a_thumb.jpg/c.jpg": "grey.jpg", "notes/a.txt": "", ".cache/d.jpg": "grey.jpg",
	})
	out := filepath.Join(in, "small")
	for range 2 { // the second run walks into the output of the first
		got := command(t, "-in", in, "-out", out, "-recursive")
		assert.Equal(t, exitFailed, got.status)
		assert.Contains(t, got.stderr, filepath.FromSlash("trip/bad.jpg: not a JPEG"))
		assert.Contains(t, got.stdout, filepath.FromSlash("trip/day 1/b.png  → trip/day 1/b_thumb.jpg"))
		assert.Contains(t, got.stdout, "Processed 4 of 5 files")
		assert.Contains(t, got.stdout, "Other files left out: 1")
		assert.Equal(t, []string{"a.jpg_thumb.jpg", "a_thumb.jpg", "trip"}, list(t, out))
		assert.Equal(t, []string{"a_thumb.jpg", "day 1"}, list(t, filepath.Join(out, "trip")))
	}
}

func TestASubfolderThatCannotBeMadeIsNamedAndTheRestAreDone(t *testing.T) {
	in := folder(t, map[string]string{"blocked/a.jpg": "grey.jpg", "free/a.jpg": "grey.jpg"})
	out := folder(t, map[string]string{"blocked": ""})
	got := command(t, "-in", in, "-out", out, "-recursive")
	assert.Equal(t, exitFailed, got.status)
	assert.Regexp(t, "a subfolder is left out: .*blocked", got.stderr)
	assert.Equal(t, []string{"a_thumb.jpg"}, list(t, filepath.Join(out, "free")))
}

func TestBrokenFileIsNamedAndTheRestAreDone(t *testing.T) {
	in, out := folder(t, map[string]string{"a.jpg": "grey.jpg", "b.jpg": "", "c.png": "rgb.png"}), t.TempDir()
	got := command(t, "-in", in, "-out", out)
	assert.Equal(t, exitFailed, got.status)
	assert.Contains(t, got.stderr, "b.jpg: not a JPEG, PNG or WebP")
	assert.Contains(t, got.stdout, "Processed 2 of 3 files")
	assert.Equal(t, []string{"a_thumb.jpg", "c_thumb.jpg"}, list(t, out))
}

func TestPixelLimit(t *testing.T) {
	got := command(t, "-in", folder(t, map[string]string{"a.png": "rgb.png"}), "-out", t.TempDir(), "-max-pixels", "1000")
	assert.Equal(t, exitFailed, got.status)
	assert.Equal(t, "thumbnails: a.png: 96x64 is over the pixel limit of 1000; raise it with -max-pixels\n", got.stderr)
}

func TestRunsInPlaceKeepInputsAndReplaceThumbnails(t *testing.T) {
	dir := folder(t, map[string]string{"a.jpg": "baseline.jpg", "a_thumb.jpg": "grey.jpg"})
	for width, want := range map[string]int{"48": 48, "24": 24} {
		require.Equal(t, exitOK, command(t, "-in", dir, "-out", dir, "-width", width).status)
		assert.Equal(t, []string{"a.jpg", "a.jpg_thumb.jpg", "a_thumb.jpg", "a_thumb_thumb.jpg"}, list(t, dir))
		assert.Equal(t, read(t, "thumb/testdata/grey.jpg"), read(t, dir, "a_thumb.jpg"))
		assert.Equal(t, want, decoded(t, dir, "a.jpg_thumb.jpg").Rect.Dx())
	}
}

func TestNoPictures(t *testing.T) {
	assert.Equal(t, outcome{exitOK, "No JPEG, PNG or WebP files to process.\n", ""}, command(t, "-in", t.TempDir(), "-out", t.TempDir()))
}

func TestBadCommandLines(t *testing.T) {
	t.Chdir(folder(t, map[string]string{"file": ""}))
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"-h", exitOK, "-max-pixels"},
		{"-width 0", exitUsage, "-width is 0"},
		{"-width wide", exitUsage, "invalid value"},
		{"-workers -1", exitUsage, "-workers is -1"},
		{"-max-pixels 0", exitUsage, "-max-pixels is 0"},
		{"-in=", exitUsage, "-in is empty"},
		{"photos", exitUsage, "with -in"},
		{"-in missing", exitFailed, "give -in a folder"},
		{"-in file", exitFailed, "give -in a folder"},
		{"-in . -out file", exitFailed, "give -out a folder"},
	} {
		got := command(t, strings.Fields(c.args)...)
		assert.Equal(t, c.status, got.status, c.args)
		assert.Contains(t, got.stderr, c.want, c.args)
	}
	assert.Equal(t, []string{"file"}, list(t, "."))
}

func TestEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr strings.Builder
	in, out := folder(t, map[string]string{"a.jpg": "grey.jpg"}), t.TempDir()
	assert.Equal(t, exitInterrupted, run(ctx, []string{"-in", in, "-out", out}, &stdout, &stderr))
	assert.Empty(t, list(t, out))
}

func TestProcessesGiveTheSameResultsAsThreads(t *testing.T) {
	in := t.TempDir()
	require.NoError(t, writeSamples(in))
	require.NoError(t, os.WriteFile(filepath.Join(in, "broken.jpg"), []byte("not a picture"), 0o600))
	for _, limit := range []string{"100000000", "10"} {
		out := t.TempDir()
		threads := command(t, "-in", in, "-out", out, "-max-pixels", limit)
		require.Equal(t, exitFailed, threads.status)
		require.NoError(t, os.RemoveAll(out))
		assert.Equal(t, threads, command(t, "-in", in, "-out", out, "-max-pixels", limit, "-processes"))
	}
}
