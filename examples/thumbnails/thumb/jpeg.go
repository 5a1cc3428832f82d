package thumb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
)

// The markers of a JPEG file's segments, each of which follows a byte of 0xff.
const (
	markerProgressive = 0xc2 // a frame header
	markerHuffman     = 0xc4
	markerRestart0    = 0xd0 // the first of eight
	markerStart       = 0xd8
	markerEnd         = 0xd9
	markerHeight      = 0xdc
	markerInterval    = 0xdd // between restarts
	markerApp1        = 0xe1

	startOfImage = "\xff\xd8"
	endOfImage   = "\xff\xd9"
)

// codings names the frame headers, by their markers, that Go cannot decode.
var codings = map[byte]string{
	0xc3: "lossless JPEG", 0xcb: "lossless JPEG", 0xf7: "JPEG-LS", 0xde: "hierarchical JPEG",
	0xc9: "JPEG with arithmetic coding", 0xca: "JPEG with arithmetic coding",
}

type jpegFile struct{ file }

// standardTables is a segment with the Huffman tables that the JPEG standard suggests.
// Go's encoder uses them for every colour picture.
var standardTables = sync.OnceValue(func() []byte {
	var sample bytes.Buffer
	_ = jpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer cannot fail
	for marker, data := range segments(bufio.NewReader(&sample)) {
		if marker == markerHuffman {
			return append(binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(len(data)+2)), data...)
		}
	}
	return nil
})

// completed is the file with what Motion JPEG frames leave out: the standard tables, and
// sometimes the end. Tables of the file's own replace these, and its own end comes first.
func (f jpegFile) completed() io.Reader {
	return io.MultiReader(strings.NewReader(startOfImage), bytes.NewReader(standardTables()), f.from(int64(len(startOfImage))), strings.NewReader(endOfImage))
}

func (f jpegFile) header() (image.Config, error) { return jpeg.DecodeConfig(f.completed()) }

func (f jpegFile) decode() (picture, error) {
	pixels, err := jpeg.Decode(f.completed())
	return picture{pixels: pixels}, err
}

func (f jpegFile) metadata(yield func(blockKind, []byte) bool) {
	for marker, data := range segments(f.from(0)) {
		if marker != markerApp1 {
			continue
		}
		if packet, ok := bytes.CutPrefix(data, []byte(xmpHeader)); ok && !yield(xmpBlock, packet) {
			return
		}
		if bytes.HasPrefix(data, []byte(exifHeader)) && !yield(exifBlock, data) {
			return
		}
	}
}

func (f jpegFile) explain(err error) error {
	var ended, restarts, subsampledProgressive bool
	for marker, data := range segments(f.from(0)) {
		switch {
		case codings[marker] != "":
			return unsupported(codings[marker])
		case marker == markerHeight:
			return unsupported("JPEG that gives its height after its pixels")
		case marker >= 0xc0 && marker <= markerProgressive && len(data) > 7:
			// A frame header has the precision first, and the luma's sampling in its eighth byte.
			if data[0] == 12 {
				return unsupported("12-bit JPEG")
			}
			subsampledProgressive = marker == markerProgressive && data[7] != 0x11
		case marker == markerInterval:
			restarts = restarts || !bytes.Equal(data, []byte{0, 0})
		case marker == markerEnd:
			ended = true
		}
	}
	feature, lacking := errors.AsType[jpeg.UnsupportedError](err)
	switch {
	case !ended:
		return errCutShort
	case lacking && feature != "unknown marker" && feature != "precision": // those left are damage
		return unsupported(fmt.Sprintf("this kind of JPEG (%s)", string(feature)))
	case restarts && subsampledProgressive:
		return unsupported("progressive JPEG with both subsampled colour and restart markers")
	}
	return damaged(err)
}

// segments yields each marker with its data, up to the end of the first picture. Like a
// decoder it skips whatever lies between: pixels, fill bytes and rubbish. The data is
// valid until the next segment.
func segments(r *bufio.Reader) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		var data []byte
		for {
			marker, err := nextMarker(r)
			if err != nil {
				return
			}
			if marker == markerEnd {
				yield(marker, nil)
				return
			}
			var length uint16 // counts its own two bytes
			if binary.Read(r, binary.BigEndian, &length) != nil {
				return
			}
			size := max(int(length)-2, 0)
			data = slices.Grow(data[:0], size)[:size]
			if _, err := io.ReadFull(r, data); err != nil || !yield(marker, data) {
				return
			}
		}
	}
}

// nextMarker returns the next marker that starts a segment or ends the picture.
func nextMarker(r *bufio.Reader) (marker byte, err error) {
	for {
		if _, err = r.ReadSlice(0xff); errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		for marker = 0xff; marker == 0xff && err == nil; {
			marker, err = r.ReadByte()
		}
		// Among pixels, a zero after 0xff makes it plain data.
		if err != nil || marker > 1 && (marker < markerRestart0 || marker > markerStart) {
			return marker, err
		}
	}
}
