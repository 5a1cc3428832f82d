package thumb

import (
	"bytes"
	"image"
	"io"

	"github.com/bep/imagemeta"
	"golang.org/x/image/riff"
)

// An orientation says how to show stored pixels: mirror them, then swap the axes.
type orientation struct{ mirrorX, mirrorY, transpose bool }

// orientations is keyed by the value of the EXIF tag. Other values mean upright.
var orientations = map[uint16]orientation{
	2: {mirrorX: true},
	3: {mirrorX: true, mirrorY: true},
	4: {mirrorY: true},
	5: {transpose: true},
	6: {mirrorY: true, transpose: true},
	7: {mirrorX: true, mirrorY: true, transpose: true},
	8: {mirrorX: true, transpose: true},
}

// readOrientation returns the file's EXIF orientation. Like a viewer, it takes
// a picture whose metadata is damaged to be upright.
func readOrientation(r io.ReadSeeker, format imagemeta.ImageFormat) orientation {
	if format == imagemeta.WebP {
		r, format = bytes.NewReader(webpEXIF(r)), imagemeta.TIFF
	}
	var value uint16
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           r,
		ImageFormat: format,
		Sources:     imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool {
			return tag.Namespace == "IFD0" && tag.Tag == "Orientation"
		},
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ = tag.Value.(uint16)
			return imagemeta.ErrStopWalking
		},
	})
	return orientations[value]
}

// webpEXIF returns the TIFF structure in a WebP file's EXIF chunk, or nil. Some
// encoders put JPEG's EXIF header in front of it, which imagemeta does not expect.
func webpEXIF(r io.Reader) []byte {
	const limit = 1 << 20
	_, chunks, err := riff.NewReader(r)
	for err == nil {
		var (
			id    riff.FourCC
			chunk io.Reader
		)
		if id, _, chunk, err = chunks.Next(); err == nil && string(id[:]) == "EXIF" {
			data, _ := io.ReadAll(io.LimitReader(chunk, limit))
			return bytes.TrimPrefix(data, []byte("Exif\x00\x00"))
		}
	}
	return nil
}

// apply converts a stored size to the size shown, and back.
func (o orientation) apply(size image.Point) image.Point {
	if o.transpose {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// upright returns src as it should be shown.
func (o orientation) upright(src *image.Gray) *image.Gray {
	if o == (orientation{}) {
		return src
	}
	size := src.Rect.Size()
	dst := image.NewGray(image.Rectangle{Max: o.apply(size)})

	// The pixel at (x, y) goes to origin + x*stepX + y*stepY.
	origin, stepX, stepY := 0, 1, dst.Stride
	if o.transpose {
		stepX, stepY = stepY, stepX
	}
	if o.mirrorX {
		origin, stepX = origin+(size.X-1)*stepX, -stepX
	}
	if o.mirrorY {
		origin, stepY = origin+(size.Y-1)*stepY, -stepY
	}
	for y := range size.Y {
		for x, v := range src.Pix[y*src.Stride:][:size.X] {
			dst.Pix[origin+x*stepX+y*stepY] = v
		}
	}
	return dst
}
