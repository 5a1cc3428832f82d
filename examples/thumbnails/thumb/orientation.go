package thumb

import "image"

// An orientation says how to show stored pixels: mirror them, then swap the axes.
type orientation struct{ mirrorX, mirrorY, transpose bool }

// orientations is keyed by the value of the EXIF tag. Other values mean upright.
var orientations = map[int]orientation{
	2: {mirrorX: true},
	3: {mirrorX: true, mirrorY: true},
	4: {mirrorY: true},
	5: {transpose: true},
	6: {mirrorY: true, transpose: true},
	7: {mirrorX: true, mirrorY: true, transpose: true},
	8: {mirrorX: true, transpose: true},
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
