package thumb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"

	"github.com/gabriel-vasile/mimetype"
)

// maxSide bounds each side of a picture, as libpng does. The memory for scaling
// follows the sides, so the pixel limit alone would not bound it.
const maxSide = 1_000_000

// A picture is a decoded file.
type picture struct {
	pixels image.Image
	// canvas is the picture's size, and offset is where on it the pixels lie. They
	// fill it, except in a frame of an animation.
	canvas, offset image.Point
	videoRange     bool // luma runs from 16 to 235
	orientation    orientation
}

// A format is a file, read as one kind of picture.
type format interface {
	header() (image.Config, error)
	decode() (picture, error)
	// metadata yields the blocks that may hold an orientation, in the file's order.
	metadata(yield func(blockKind, []byte) bool)
	// explain says why header or decode failed with err.
	explain(err error) error
}

// A file is an open picture, which can be read any number of times.
type file struct{ *io.SectionReader }

func (f file) from(offset int64) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(f, offset, f.Size()-offset), 32<<10)
}

// load decodes the file at path, once its header has shown it to be small enough.
func load(ctx context.Context, path string, maxPixels int64) (picture, error) {
	// Stat comes first because opening a named pipe blocks.
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, linkErr := os.Readlink(path); linkErr == nil {
			return picture{}, fmt.Errorf("it is a link to %s, which is missing: %w", target, err)
		}
		return picture{}, err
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

	source := &interruptible{ctx: ctx, file: f}
	pic, err := decode(file{io.NewSectionReader(source, 0, info.Size())}, maxPixels)
	if source.err != nil { // a decoder would blame the picture
		return picture{}, source.err
	}
	return pic, err
}

// identify goes by the contents, since names are often wrong.
func identify(f file) (format, error) {
	kind, err := mimetype.DetectReader(f.from(0))
	switch {
	case err != nil:
		return nil, err
	case kind.Is("image/jpeg"):
		return jpegFile{f}, nil
	case kind.Is("image/png"), kind.Is("image/vnd.mozilla.apng"):
		return pngFile{f}, nil
	case kind.Is("image/webp"):
		return webpFile{f}, nil
	case kind.Extension() == "":
		return nil, errors.New("not a JPEG, PNG or WebP picture, nor any well-known kind of file; copy it again from its source")
	}
	return nil, fmt.Errorf("not a JPEG, PNG or WebP picture, but a %s file (%s); convert it, or copy it again from its source", kind.Extension(), kind)
}

func decode(f file, maxPixels int64) (picture, error) {
	format, err := identify(f)
	if err != nil {
		return picture{}, err
	}
	header, err := format.header()
	switch w, h := header.Width, header.Height; {
	case err != nil:
		return picture{}, format.explain(err)
	case w < 1 || h < 1:
		return picture{}, format.explain(errors.New("it has no pixels"))
	case int64(w)*int64(h) > maxPixels:
		return picture{}, fmt.Errorf("%dx%d is %w of %d", w, h, ErrTooLarge, maxPixels)
	case max(w, h) > maxSide:
		return picture{}, fmt.Errorf("%dx%d has a side of more than %d pixels; crop it", w, h, maxSide)
	}

	pic, err := format.decode()
	if err != nil {
		return picture{}, format.explain(err)
	}
	pic.canvas = image.Pt(header.Width, header.Height)
	if frame := pic.pixels.Bounds().Add(pic.offset); !frame.In(image.Rectangle{Max: pic.canvas}) {
		return picture{}, damaged(fmt.Errorf("its pixels, %v, lie outside its %dx%d", frame, header.Width, header.Height))
	}
	pic.orientation = readOrientation(format.metadata)
	return pic, nil
}

var errCutShort = errors.New("the file is cut short; copy it again from its source")

func damaged(err error) error {
	return fmt.Errorf("the file is damaged (%w); copy it again from its source, or save it anew from an editor", err)
}

// unsupported is for a sound file that the decoder cannot read.
func unsupported(what string) error {
	return fmt.Errorf("%s is not supported; save it anew from an editor, with the usual settings", what)
}

// An interruptible file fails its reads once ctx has ended, which stops a decoder.
type interruptible struct {
	ctx  context.Context
	file io.ReaderAt
	err  error // of the read that failed
}

func (r *interruptible) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		r.err = err
		return 0, err
	}
	n, err := r.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}
