package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
)

// A sample is a generated picture of the Julia set for the constant c.
type sample struct {
	name          string
	width, height int
	c             complex128
}

var samples = []sample{
	{"dendrite.jpg", 1200, 800, 1i},
	{"rabbit.jpg", 1200, 900, -0.123 + 0.745i},
	{"spirals.png", 1000, 750, -0.8 + 0.156i},
	{"upright.jpg", 600, 900, 0.285 + 0.01i},
}

func writeSamples(dir string) error {
	for _, s := range samples {
		if err := s.write(filepath.Join(dir, s.name)); err != nil {
			return fmt.Errorf("cannot write a sample picture: %w; give -in", err)
		}
	}
	return nil
}

func (s sample) write(path string) error {
	var (
		data bytes.Buffer
		err  error
	)
	if filepath.Ext(path) == ".png" {
		err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&data, s.draw())
	} else {
		err = jpeg.Encode(&data, s.draw(), nil)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o600)
}

func (s sample) draw() *image.RGBA {
	const limit = 63
	img := image.NewRGBA(image.Rect(0, 0, s.width, s.height))
	scale := 3.2 / float64(max(s.width, s.height))
	for y := range s.height {
		for x := range s.width {
			z, n := complex(float64(x-s.width/2)*scale, float64(y-s.height/2)*scale), 0
			for ; n < limit && real(z)*real(z)+imag(z)*imag(z) < 4; n++ {
				z = z*z + s.c
			}
			img.SetRGBA(x, y, color.RGBA{R: uint8(min(12*n, 255)), G: uint8(4 * n), B: uint8(120 - n), A: 255})
		}
	}
	return img
}
