// Package thumb makes a grey JPEG thumbnail of one JPEG, PNG or WebP file.
//
// [Make] has the shape of a threadpool task: it keeps no state, starts no goroutines,
// and its argument and result are plain data.
package thumb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"os"
)

const (
	// DefaultMaxPixels is the pixel limit of a [Job] that sets none.
	DefaultMaxPixels = 100_000_000

	quality = 85
	// maxJPEGSide is the longest side that libjpeg, and so most viewers, will open.
	maxJPEGSide = 65500
)

// ErrTooLarge refuses a picture that has more pixels than its [Job] allows.
var ErrTooLarge = errors.New("over the pixel limit")

// A Job asks for one thumbnail.
type Job struct {
	Src string // path of the picture; its contents, not its name, give the format
	Dst string // path of the thumbnail, in a folder that exists
	// Width is the greatest width of the thumbnail. A narrower picture keeps its size.
	Width int
	// MaxPixels bounds the picture's width × height; 0 means DefaultMaxPixels.
	MaxPixels int64
}

// A Result describes a thumbnail that has been written.
type Result struct {
	Width, Height int
	Bytes         int64
}

// Make scales job.Src down, turns it grey and upright, and writes it to job.Dst,
// replacing any regular file there. Transparent parts become white, and an
// animation gives its first frame. The file appears whole or not at all, even if
// ctx ends.
func Make(ctx context.Context, job Job) (Result, error) {
	if job.Width < 1 {
		return Result{}, fmt.Errorf("the width is %d; ask for at least 1 pixel", job.Width)
	}
	if job.MaxPixels == 0 {
		job.MaxPixels = DefaultMaxPixels
	}
	pic, err := load(ctx, job.Src, job.MaxPixels)
	if err != nil {
		return Result{}, err
	}
	small := pic.thumbnail(job.Width)
	data, err := encode(small)
	if err != nil {
		return Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if err := save(job.Dst, data); err != nil {
		return Result{}, fmt.Errorf("cannot save the thumbnail: %w", err)
	}
	return Result{Width: small.Rect.Dx(), Height: small.Rect.Dy(), Bytes: int64(len(data))}, nil
}

// thumbnail does the costly steps on as little data as it can: it scales one
// channel rather than three, and turns the small picture rather than the large.
func (p picture) thumbnail(width int) *image.Gray {
	size := p.orientation.apply(p.canvas)
	size = p.orientation.apply(fit(size, width))
	return p.orientation.upright(shrink(p.greyRows(), p.canvas, size))
}

// fit returns the largest size with the proportions of size that is within it,
// within width and within what JPEG can hold. No side falls below one pixel.
func fit(size image.Point, width int) image.Point {
	x, y := float64(size.X), float64(size.Y)
	scale := min(1, float64(min(width, maxJPEGSide))/x, maxJPEGSide/y)
	return image.Pt(max(1, int(x*scale+0.5)), max(1, int(y*scale+0.5)))
}

// signature starts every thumbnail. It ends in a JPEG comment segment, whose
// length counts its own two bytes.
const signature = startOfImage + "\xff\xfe\x00\x14Cloister thumbnail"

func encode(img *image.Gray) ([]byte, error) {
	var buf bytes.Buffer
	if err := jpeg.Encode(&buf, img, &jpeg.Options{Quality: quality}); err != nil {
		return nil, fmt.Errorf("cannot encode the thumbnail: %w", err)
	}
	return append([]byte(signature), buf.Bytes()[len(startOfImage):]...), nil
}

// IsThumbnail reports whether path is a regular file that [Make] wrote.
func IsThumbnail(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it was only read
	var head [len(signature)]byte
	_, err = io.ReadFull(f, head[:])
	return err == nil && string(head[:]) == signature
}
