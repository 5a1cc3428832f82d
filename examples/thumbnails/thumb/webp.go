package thumb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"slices"

	"golang.org/x/image/riff"
	"golang.org/x/image/webp"
)

type webpFile struct{ file }

func (f webpFile) header() (image.Config, error) { return webp.DecodeConfig(f.from(0)) }

// decode reads a still picture, or the first frame of an animation. Go's decoder knows
// only the first, so it is given a file that is made of the frame's chunks.
func (f webpFile) decode() (pic picture, err error) {
	header, err := f.header()
	if err != nil {
		return pic, err
	}
	_, chunks, err := riff.NewReader(f.from(0))
	if err != nil {
		return pic, err
	}
	canvas := image.Rect(0, 0, header.Width, header.Height)
	frame, alpha := canvas, []byte(nil)
	for {
		id, length, chunk, err := chunks.Next()
		if errors.Is(err, io.EOF) {
			return pic, errors.New("it has no pixels")
		} else if err != nil {
			return pic, err
		}
		switch name := string(id[:]); name {
		case "ANMF":
			if frame, chunks, err = openFrame(length, chunk); err == nil && !frame.In(canvas) {
				err = errors.New("its first frame lies outside the picture")
			}
		case "ALPH":
			alpha, err = io.ReadAll(chunk)
		case "VP8 ", "VP8L":
			data, err := io.ReadAll(chunk)
			if err != nil {
				return pic, err
			}
			pic.offset, pic.videoRange = frame.Min, name == "VP8 "
			pic.pixels, err = webp.Decode(bytes.NewReader(still(frame.Size(), alpha, riffChunk(name, data))))
			return pic, err
		}
		if err != nil {
			return pic, err
		}
	}
}

// openFrame returns a frame's place in its animation, and the chunks that it holds.
func openFrame(length uint32, frame io.Reader) (image.Rectangle, *riff.Reader, error) {
	// Half of x and y, then width and height less one, in three bytes each.
	var place [12]byte
	if _, err := io.ReadFull(frame, place[:]); err != nil {
		return image.Rectangle{}, nil, err
	}
	field := func(i int) int { return int(place[3*i]) | int(place[3*i+1])<<8 | int(place[3*i+2])<<16 }
	corner := image.Pt(2*field(0), 2*field(1))
	// The duration and flags come next, where a list has its type.
	_, chunks, err := riff.NewListReader(length-uint32(len(place)), frame)
	return image.Rectangle{Min: corner, Max: corner.Add(image.Pt(field(2)+1, field(3)+1))}, chunks, err
}

// still returns a WebP file of one picture, with the alpha data if there is any.
func still(size image.Point, alpha, pixels []byte) []byte {
	const hasAlpha = 0x10
	header := make([]byte, 4, 10)
	for _, n := range []int{size.X - 1, size.Y - 1} {
		header = append(header, byte(n), byte(n>>8), byte(n>>16))
	}
	if alpha != nil {
		header[0], alpha = hasAlpha, riffChunk("ALPH", alpha)
	}
	return riffChunk("RIFF", []byte("WEBP"), riffChunk("VP8X", header), alpha, pixels)
}

func riffChunk(name string, parts ...[]byte) []byte {
	data := slices.Concat(parts...)
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(name), uint32(len(data))), data, make([]byte, len(data)%2))
}

var webpBlocks = map[riff.FourCC]blockKind{{'E', 'X', 'I', 'F'}: exifBlock, {'X', 'M', 'P', ' '}: xmpBlock}

func (f webpFile) metadata(yield func(blockKind, []byte) bool) {
	_, chunks, err := riff.NewReader(f.from(0))
	for err == nil {
		var id riff.FourCC
		var chunk io.Reader
		id, _, chunk, err = chunks.Next()
		kind := webpBlocks[id]
		if err == nil && kind != noBlock && !yield(kind, readBlock(chunk)) {
			return
		}
	}
}

func (f webpFile) explain(err error) error {
	var head [8]byte // "RIFF", and the length of the rest
	if _, readErr := f.ReadAt(head[:], 0); readErr != nil || int64(binary.LittleEndian.Uint32(head[4:])) > f.Size()-int64(len(head)) {
		return errCutShort
	}
	return damaged(err)
}
