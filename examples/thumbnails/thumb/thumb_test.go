package thumb_test

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func fixture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

// jobFor stores data under a name that says nothing true about its format.
func jobFor(t *testing.T, data []byte, width int) thumb.Job {
	t.Helper()
	job := thumb.Job{Src: filepath.Join(t.TempDir(), "picture.gif"), Dst: filepath.Join(t.TempDir(), "out.jpg"), Width: width}
	require.NoError(t, os.WriteFile(job.Src, data, 0o600))
	return job
}

// made runs the job and returns the thumbnail, having checked the result against it.
func made(t *testing.T, job thumb.Job) *image.Gray {
	t.Helper()
	result, err := thumb.Make(t.Context(), job)
	require.NoError(t, err)
	data, err := os.ReadFile(job.Dst)
	require.NoError(t, err)
	img, err := jpeg.Decode(strings.NewReader(string(data)))
	require.NoError(t, err)
	require.IsType(t, &image.Gray{}, img)
	assert.Equal(t, thumb.Result{Width: img.Bounds().Dx(), Height: img.Bounds().Dy(), Bytes: int64(len(data))}, result)
	return img.(*image.Gray)
}

func refused(ctx context.Context, t *testing.T, job thumb.Job) error {
	t.Helper()
	_, err := thumb.Make(ctx, job)
	require.Error(t, err)
	left, _ := os.ReadDir(filepath.Dir(job.Dst))
	assert.Empty(t, left)
	return err
}

func TestEveryKindOfFileGivesTheSameUprightPicture(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.*[gp]")
	require.NoError(t, err)
	require.Len(t, paths, 28)
	for _, path := range paths {
		name := filepath.Base(path)
		if name == "animated.webp" {
			continue
		}
		want := []float64{76, 150, 29, 0}
		if strings.HasPrefix(name, "alpha") {
			want = []float64{76, 255, 29, 127}
		}
		t.Run(name, func(t *testing.T) {
			for width, size := range map[int]image.Point{60: {60, 40}, 80: {80, 53}, 800: {96, 64}} {
				img := made(t, jobFor(t, fixture(t, name), width))
				require.Equal(t, size, img.Rect.Size())
				var got []float64
				for _, p := range []image.Point{{1, 1}, {3, 1}, {1, 3}, {3, 3}} {
					got = append(got, float64(img.GrayAt(p.X*size.X/4, p.Y*size.Y/4).Y))
				}
				assert.InDeltaSlice(t, want, got, 3, "width %d", width)
			}
		})
	}
}

func flatPNG(t *testing.T, size image.Point, level uint8) []byte {
	t.Helper()
	img := image.NewGray(image.Rectangle{Max: size})
	for i := range img.Pix {
		img.Pix[i] = level
	}
	var out strings.Builder
	require.NoError(t, png.Encode(&out, img))
	return []byte(out.String())
}

func TestExtremeProportions(t *testing.T) {
	for _, c := range []struct {
		from, want image.Point
		width      int
	}{
		{image.Pt(1, 1), image.Pt(1, 1), 800},
		{image.Pt(100_000, 1), image.Pt(800, 1), 800},
		{image.Pt(100_000, 2), image.Pt(1, 1), 1},
		{image.Pt(100_000, 1), image.Pt(65500, 1), 1 << 40},
		{image.Pt(1, 5000), image.Pt(1, 5000), 800},
		{image.Pt(3, 100_000), image.Pt(2, 65500), 800},
	} {
		img := made(t, jobFor(t, flatPNG(t, c.from, 200), c.width))
		assert.Equal(t, c.want, img.Rect.Size(), "from %v", c.from)
		assert.InDelta(t, 200, img.GrayAt(c.want.X-1, c.want.Y-1).Y, 1, "from %v", c.from)
	}
}

// headerOnly returns a PNG that claims a size and ends before its pixels.
func headerOnly(t *testing.T, width, height uint32) []byte {
	data := fixture(t, "rgb.png")[:33]
	binary.BigEndian.PutUint32(data[16:], width)
	binary.BigEndian.PutUint32(data[20:], height)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return data
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	truncated := func(name string) []byte {
		data := fixture(t, name)
		return data[:len(data)-20]
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":          {nil, "the file is empty"},
		"text":           {[]byte("<html>Not found</html>"), "not a JPEG, PNG or WebP"},
		"header cut":     {fixture(t, "baseline.jpg")[:40], "cannot decode"},
		"truncated JPEG": {truncated("baseline.jpg"), "cannot decode"},
		"truncated PNG":  {truncated("rgb.png"), "cannot decode"},
		"truncated WebP": {truncated("lossy.webp"), "cannot decode"},
		"animated":       {fixture(t, "animated.webp"), "animated WebP"},
		"huge":           {headerOnly(t, 50_000, 50_000), "50000x50000 is over the pixel limit of 100000000"},
		"endless":        {headerOnly(t, 2_000_000, 1), "a side of more than 1000000 pixels"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.ErrorContains(t, refused(t.Context(), t, jobFor(t, c.data, 800)), c.want)
		})
	}
}

func TestPixelLimitIsInclusive(t *testing.T) {
	job := jobFor(t, fixture(t, "lossy.webp"), 48)
	job.MaxPixels = 96*64 - 1
	require.ErrorIs(t, refused(t.Context(), t, job), thumb.ErrTooLarge)
	job.MaxPixels++
	assert.Equal(t, 48, made(t, job).Rect.Dx())
}

func TestDamagedMetadataDoesNotLoseThePicture(t *testing.T) {
	data := fixture(t, "exif6.jpg")
	at := strings.Index(string(data), "Exif\x00\x00")
	require.Positive(t, at)
	copy(data[at+6:], "garbage!")
	assert.Equal(t, image.Pt(64, 96), made(t, jobFor(t, data, 800)).Rect.Size())
}

func TestWebPWithAJPEGStyleEXIFHeader(t *testing.T) {
	const header = "Exif\x00\x00"
	data := fixture(t, "exif8.webp")
	at := strings.Index(string(data), "EXIF")
	for _, size := range [][]byte{data[4:], data[at+4:]} {
		binary.LittleEndian.PutUint32(size, binary.LittleEndian.Uint32(size)+uint32(len(header)))
	}
	data = slices.Insert(data, at+8, []byte(header)...)
	assert.Equal(t, image.Pt(96, 64), made(t, jobFor(t, data, 800)).Rect.Size())
}

func TestBadJobs(t *testing.T) {
	job := jobFor(t, fixture(t, "rgb.png"), 0)
	assert.ErrorContains(t, refused(t.Context(), t, job), "at least 1 pixel")

	job.Width = 10
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, refused(ctx, t, job), context.Canceled)

	job.Dst = filepath.Join(t.TempDir(), "missing", "out.jpg")
	assert.ErrorContains(t, refused(t.Context(), t, job), "cannot save")
}

func TestIsThumbnail(t *testing.T) {
	job := jobFor(t, fixture(t, "grey.jpg"), 10)
	assert.False(t, thumb.IsThumbnail(job.Dst))
	made(t, job)
	assert.True(t, thumb.IsThumbnail(job.Dst))
	assert.False(t, thumb.IsThumbnail(job.Src))
}
