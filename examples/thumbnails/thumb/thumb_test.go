package thumb_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
	"github.com/cloister-go/cloister/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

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

// upright is the quarters of the fixtures: red, green, blue and black.
var upright = []float64{76, 150, 29, 0}

// quarters returns the grey at the middle of each quarter of img, in reading order.
func quarters(img *image.Gray) (greys []float64) {
	for _, p := range []image.Point{{1, 1}, {3, 1}, {1, 3}, {3, 3}} {
		greys = append(greys, float64(img.GrayAt(img.Rect.Min.X+p.X*img.Rect.Dx()/4, img.Rect.Min.Y+p.Y*img.Rect.Dy()/4).Y))
	}
	return greys
}

func TestEveryKindOfFileGivesTheSameUprightPicture(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.*[gp]")
	require.NoError(t, err)
	require.Len(t, paths, 30)
	for _, path := range paths {
		name := filepath.Base(path)
		want := upright
		if strings.HasPrefix(name, "alpha") {
			want = []float64{76, 255, 29, 127}
		}
		t.Run(name, func(t *testing.T) {
			for width, size := range map[int]image.Point{60: {60, 40}, 80: {80, 53}, 800: {96, 64}} {
				img := made(t, jobFor(t, fixture(t, name), width))
				require.Equal(t, size, img.Rect.Size())
				assert.InDeltaSlice(t, want, quarters(img), 3, "width %d", width)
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
	changed := func(name, mark string, offset int, value byte) []byte {
		data := fixture(t, name)
		data[strings.Index(string(data), mark)+offset] = value
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":          {nil, "the file is empty"},
		"text":           {[]byte("<html>Not found</html>"), "not a JPEG, PNG or WebP picture, but a .html file"},
		"HEIC":           {[]byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"), "but a .heic file"},
		"zeros":          {make([]byte, 100), "nor any well-known kind"},
		"header cut":     {fixture(t, "baseline.jpg")[:40], "cut short"},
		"truncated JPEG": {truncated("baseline.jpg"), "cut short"},
		"truncated PNG":  {truncated("rgb.png"), "cut short"},
		"truncated WebP": {truncated("lossy.webp"), "cut short"},
		"damaged PNG":    {changed("rgb.png", "IDAT", 10, 0), "damaged"},
		"damaged WebP":   {changed("lossy.webp", "\x9d\x01\x2a", 0, 0), "damaged"},
		"damaged JPEG":   {changed("baseline.jpg", "\xff\xdb", 4, 9), "damaged"},
		"stray frame":    {changed("animated.webp", "ANMF", 8, 200), "outside the picture"},
		"arithmetic":     {fixture(t, "other/arithmetic.jpg"), "arithmetic coding is not supported"},
		"restarts":       {fixture(t, "other/progressive-restarts.jpg"), "restart markers is not supported"},
		"12-bit":         {changed("baseline.jpg", "\xff\xc0", 4, 12), "12-bit JPEG is not supported"},
		"lossless":       {changed("baseline.jpg", "\xff\xc0", 1, 0xc3), "lossless JPEG is not supported"},
		"iOS PNG":        {slices.Insert(changed("rgb.png", "IDAT", 4, 0), 8, []byte(pngChunk("CgBI", "P\x00 \x06"))...), "CgBI"}, // which has no zlib header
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

func TestMotionJPEGFrames(t *testing.T) {
	source, err := png.Decode(bytes.NewReader(fixture(t, "rgb.png")))
	require.NoError(t, err)
	grey := image.NewGray(source.Bounds())
	draw.Draw(grey, grey.Rect, source, image.Point{}, draw.Src)
	for _, img := range []image.Image{source, grey} {
		var whole bytes.Buffer
		require.NoError(t, jpeg.Encode(&whole, img, nil))
		data := whole.Bytes()
		tables := bytes.Index(data, []byte("\xff\xc4"))
		frame := string(slices.Delete(data, tables, tables+2+int(binary.BigEndian.Uint16(data[tables+2:]))))
		open := strings.TrimSuffix(frame, "\xff\xd9")
		for name, file := range map[string]string{"no tables": frame, "no end": open, "padded": open + "\x00\x00\x00", "two frames": frame + frame} {
			assert.InDeltaSlice(t, upright, quarters(made(t, jobFor(t, []byte(file), 800))), 3, name)
		}
	}
}

func TestAFirstFrameHasItsPlaceOnTheCanvas(t *testing.T) {
	img := made(t, jobFor(t, fixture(t, "other/offset-frame.webp"), 800))
	require.Equal(t, image.Pt(192, 128), img.Rect.Size())
	assert.InDeltaSlice(t, []float64{255, 255, 255}, quarters(img)[:3], 1)
	assert.InDeltaSlice(t, upright, quarters(img.SubImage(image.Rect(96, 64, 192, 128)).(*image.Gray)), 3)
}

func TestAChangedByteGivesAPictureOrAnError(t *testing.T) {
	for _, name := range []string{"alpha-animated.webp", "exif8.webp", "exif6.png", "exif6.jpg"} {
		data, random := fixture(t, name), rand.New(rand.NewPCG(1, 2))
		job := jobFor(t, data, 8)
		job.MaxPixels, job.Dst = 100_000, filepath.Join(t.TempDir(), "missing", "out.jpg") // saving is slow
		for range 150 {
			broken := slices.Clone(data)
			broken[random.IntN(min(len(data), 300))] = byte(random.Uint32())
			require.NoError(t, os.WriteFile(job.Src, broken, 0o600))
			_, err := thumb.Make(t.Context(), job)
			require.Regexp(t, "cannot save|cut short|damaged|not supported|not a JPEG|pixel limit", err.Error())
		}
	}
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
