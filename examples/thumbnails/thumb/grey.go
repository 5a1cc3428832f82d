package thumb

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
)

// A rowFunc returns row y of a grey picture. It may use buf, which is as long as
// a row, to hold it.
type rowFunc func(y int, buf []uint8) []uint8

// planeRows reads the rows of a plane of one byte a pixel, without copying.
func planeRows(pix []uint8, stride int) rowFunc {
	return func(y int, buf []uint8) []uint8 { return pix[y*stride:][:len(buf)] }
}

// greyRows returns the brightness of the picture as seen over white.
func (p picture) greyRows() rowFunc {
	rows, size := p.pixelRows(), p.pixels.Bounds().Size()
	if size == p.canvas {
		return rows
	}
	white, line := bytes.Repeat([]uint8{255}, p.canvas.X), make([]uint8, size.X)
	return func(y int, buf []uint8) []uint8 {
		copy(buf, white)
		if y -= p.offset.Y; y >= 0 && y < size.Y {
			copy(buf[p.offset.X:], rows(y, line))
		}
		return buf
	}
}

// pixelRows is greyRows without the canvas. Like all that a decoder returns, the
// pixels start at (0, 0).
func (p picture) pixelRows() rowFunc {
	switch img := p.pixels.(type) {
	case *image.Gray:
		return planeRows(img.Pix, img.Stride)
	case *image.YCbCr:
		rows := planeRows(img.Y, img.YStride)
		if p.videoRange {
			return mapped(rows, videoLevels())
		}
		return rows
	case *image.NYCbCrA: // only WebP decodes to this
		return masked(mapped(planeRows(img.Y, img.YStride), videoLevels()), planeRows(img.A, img.AStride))
	case *image.Paletted:
		return mapped(planeRows(img.Pix, img.Stride), paletteLevels(img.Palette))
	case *image.NRGBA:
		return func(y int, buf []uint8) []uint8 {
			pix := img.Pix[y*img.Stride:]
			for x := range buf {
				c := pix[4*x:][:4]
				buf[x] = overWhite(luma(c[0], c[1], c[2]), c[3])
			}
			return buf
		}
	case *image.RGBA:
		return func(y int, buf []uint8) []uint8 { return premultipliedRow(img.Pix[y*img.Stride:], buf) }
	default: // CMYK and 16 bits a channel
		line := image.NewRGBA(image.Rect(0, 0, img.Bounds().Dx(), 1))
		return func(y int, buf []uint8) []uint8 {
			draw.Draw(line, line.Rect, img, image.Pt(0, y), draw.Src)
			return premultipliedRow(line.Pix, buf)
		}
	}
}

func premultipliedRow(pix, buf []uint8) []uint8 {
	for x := range buf {
		c := pix[4*x:][:4]
		buf[x] = luma(c[0], c[1], c[2]) + (255 - c[3])
	}
	return buf
}

// luma weighs the channels as JPEG does, so every format gives the same grey.
func luma(r, g, b uint8) uint8 {
	return uint8((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}

func overWhite(grey, alpha uint8) uint8 {
	return 255 - uint8((uint32(255-grey)*uint32(alpha)+127)/255)
}

func mapped(rows rowFunc, levels *[256]uint8) rowFunc {
	return func(y int, buf []uint8) []uint8 {
		for x, v := range rows(y, buf) {
			buf[x] = levels[v]
		}
		return buf
	}
}

// masked lays rows over white. alpha must not use its buffer.
func masked(rows, alpha rowFunc) rowFunc {
	return func(y int, buf []uint8) []uint8 {
		a := alpha(y, buf)
		for x, v := range rows(y, buf) {
			buf[x] = overWhite(v, a[x])
		}
		return buf
	}
}

// videoLevels stretches the luma of lossy WebP, which runs from 16 to 235 and
// which its decoder leaves that way, to the full range.
func videoLevels() *[256]uint8 {
	const black, span = 16, 235 - 16
	var levels [256]uint8
	for v := range levels {
		levels[v] = clamp(((v-black)*255 + span/2) / span)
	}
	return &levels
}

func paletteLevels(palette color.Palette) *[256]uint8 {
	var levels [256]uint8
	for i, entry := range palette {
		c := color.NRGBAModel.Convert(entry).(color.NRGBA)
		levels[i] = overWhite(luma(c.R, c.G, c.B), c.A)
	}
	return &levels
}

func clamp(v int) uint8 { return uint8(min(max(v, 0), 255)) }
