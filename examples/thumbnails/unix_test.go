//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputIsALinkToTheInput(t *testing.T) {
	in := folder(t, map[string]string{"a.jpg": "baseline.jpg"})
	out := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(in, out))
	for range 2 {
		require.Equal(t, exitOK, command(t, "-in", in, "-out", out).status)
		assert.Equal(t, []string{"a.jpg", "a_thumb.jpg"}, list(t, in))
	}
}

func TestInputIsALinkToAnOldThumbnail(t *testing.T) {
	in, out := folder(t, map[string]string{"a.jpg": "baseline.jpg"}), t.TempDir()
	require.Equal(t, exitOK, command(t, "-in", in, "-out", out).status)
	before := read(t, out, "a_thumb.jpg")
	require.NoError(t, os.Symlink(filepath.Join(out, "a_thumb.jpg"), filepath.Join(in, "b.jpg")))

	require.Equal(t, exitOK, command(t, "-in", in, "-out", out, "-width", "10").status)
	assert.Equal(t, before, read(t, in, "b.jpg"))
	assert.Equal(t, []string{"a.jpg_thumb.jpg", "a_thumb.jpg", "b_thumb.jpg"}, list(t, out))
}

func TestOutputObeysTheUmask(t *testing.T) {
	in, out := folder(t, map[string]string{"sub/a.jpg": "grey.jpg"}), t.TempDir()
	defer syscall.Umask(syscall.Umask(0))
	mode := func(path string) os.FileMode {
		info, err := os.Stat(filepath.Join(out, path))
		require.NoError(t, err)
		return info.Mode().Perm()
	}
	for _, mask := range []os.FileMode{0o002, 0o077} { // the second run replaces the file
		syscall.Umask(int(mask))
		require.Equal(t, exitOK, command(t, "-in", in, "-out", out, "-recursive").status)
		assert.Equal(t, 0o666&^mask, mode("sub/a_thumb.jpg"))
	}
	assert.Equal(t, os.FileMode(0o775), mode("sub"))
}

func TestLinksAmongSubfolders(t *testing.T) {
	in, out := folder(t, map[string]string{"one/a.jpg": "grey.jpg", "two/a.jpg": "baseline.jpg"}), t.TempDir()
	require.NoError(t, os.Symlink("..", filepath.Join(in, "one", "loop")))
	require.NoError(t, os.Symlink("one", filepath.Join(out, "two")))
	require.Equal(t, exitOK, command(t, "-in", in, "-out", out, "-recursive").status)
	assert.Equal(t, []string{"a.jpg_thumb.jpg", "a_thumb.jpg"}, list(t, filepath.Join(out, "one")))
}

func TestOddEntries(t *testing.T) {
	in := folder(t, map[string]string{
		"bad\x1b[2J.jpg": "", "two\nlines.jpg": "grey.jpg", strings.Repeat("n", 251) + ".jpg": "grey.jpg",
	})
	out := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(in, "pipe.jpg"), 0o600))
	require.NoError(t, syscall.Mkfifo(filepath.Join(out, "pipe_thumb.jpg"), 0o600))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(in, "dangling.jpg")))

	got := command(t, "-in", in, "-out", out)
	assert.Equal(t, exitFailed, got.status)
	assert.Contains(t, got.stderr, `"bad\x1b[2J.jpg": not a JPEG`)
	assert.Contains(t, got.stderr, "pipe.jpg: not a regular file")
	assert.Contains(t, got.stderr, "dangling.jpg: it is a link to nowhere, which is missing")
	assert.Contains(t, got.stdout, `"two\nlines.jpg"`)
	assert.Equal(t, []string{strings.Repeat("n", maxStem) + suffix, "pipe_thumb.jpg", "two_lines_thumb.jpg"}, list(t, out))
}

func TestInterruptLeavesOnlyWholeFiles(t *testing.T) {
	// The report is larger than a pipe holds, so the command cannot finish unread.
	const pictures = 1000
	files := map[string]string{}
	for i := range pictures {
		files[fmt.Sprintf("%0190d.jpg", i)] = "grey.jpg"
	}
	out := t.TempDir()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-in", folder(t, files), "-out", out, "-workers", "4")
	cmd.Env = append(os.Environ(), asCommand+"=1")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	// The signal takes effect later, and a command whose report is read could finish first.
	require.NoError(t, stdin.Close())
	_, err = bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, stdout)
	require.NoError(t, err)
	require.Error(t, cmd.Wait())

	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())
	names := list(t, out)
	assert.NotEmpty(t, names)
	assert.Less(t, len(names), pictures)
	for _, name := range names {
		assert.True(t, strings.HasSuffix(name, suffix), name)
		assert.Equal(t, 96, decoded(t, out, name).Rect.Dx())
	}
}
