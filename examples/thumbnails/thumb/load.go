package thumb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/png" // registers the format; thumb.go imports image/jpeg
	"io"
	"os"

	"github.com/bep/imagemeta"
	_ "golang.org/x/image/webp" // registers the format
)

// maxSide bounds each side of a picture, as libpng does. The memory for scaling
// follows the sides, so the pixel limit alone would not bound it.
const maxSide = 1_000_000

// formats maps the names that package image gives to the supported formats.
var formats = map[string]imagemeta.ImageFormat{"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "webp": imagemeta.WebP}

// A picture is a decoded file.
type picture struct {
	pixels      image.Image
	format      imagemeta.ImageFormat
	orientation orientation
}

// load decodes the file at path, once its header has shown it to be small enough.
func load(ctx context.Context, path string, maxPixels int64) (picture, error) {
	// Stat comes first because opening a named pipe blocks.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return picture{}, err
	case !info.Mode().IsRegular():
		return picture{}, errors.New("not a regular file; save the picture to one")
	case info.Size() == 0:
		return picture{}, errors.New("the file is empty; copy it again from its source")
	}
	f, err := os.Open(path)
	if err != nil {
		return picture{}, err
	}
	defer f.Close() //nolint:errcheck // it was only read

	pic, err := decode(io.NewSectionReader(interruptible{ctx, f}, 0, info.Size()), maxPixels)
	if ctx.Err() != nil {
		return picture{}, ctx.Err()
	}
	return pic, err
}

func decode(file *io.SectionReader, maxPixels int64) (picture, error) {
	fromStart := func() *io.SectionReader { return io.NewSectionReader(file, 0, file.Size()) }

	header, name, err := image.DecodeConfig(fromStart())
	format, known := formats[name]
	switch w, h := header.Width, header.Height; {
	case !known && (err == nil || errors.Is(err, image.ErrFormat)):
		return picture{}, errors.New("not a JPEG, PNG or WebP picture; convert it to one of those")
	case err != nil:
		return picture{}, undecodable(err)
	case w < 1 || h < 1:
		return picture{}, undecodable(errors.New("it has no pixels"))
	case int64(w)*int64(h) > maxPixels:
		return picture{}, fmt.Errorf("%dx%d is %w of %d", w, h, ErrTooLarge, maxPixels)
	case max(w, h) > maxSide:
		return picture{}, fmt.Errorf("%dx%d has a side of more than %d pixels; crop it", w, h, maxSide)
	}

	pixels, _, err := image.Decode(bufio.NewReaderSize(fromStart(), 64<<10))
	if err != nil {
		if format == imagemeta.WebP && isAnimated(fromStart()) {
			return picture{}, errors.New("animated WebP is not supported; save one frame as a still picture")
		}
		return picture{}, undecodable(err)
	}
	return picture{pixels, format, readOrientation(fromStart(), format)}, nil
}

func undecodable(err error) error {
	return fmt.Errorf("cannot decode it (%w); copy it again from its source, or save it anew from an editor", err)
}

func isAnimated(webp io.ReadSeeker) bool {
	meta, err := imagemeta.Decode(imagemeta.Options{R: webp, ImageFormat: imagemeta.WebP, Sources: imagemeta.CONFIG})
	return err == nil && meta.ImageConfig.FrameCount > 1
}

// An interruptible file fails its reads once ctx has ended, which stops a decoder.
type interruptible struct {
	ctx  context.Context
	file io.ReaderAt
}

func (r interruptible) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.ReadAt(p, offset)
}
