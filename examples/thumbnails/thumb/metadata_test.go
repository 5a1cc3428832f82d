package thumb_test

import (
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const exifHeader = "Exif\x00\x00"

// The quarters of an upright fixture, once orientation 6 has turned it clockwise.
var turned = []float64{29, 76, 0, 150}

// entry is a big-endian TIFF entry with one value.
func entry(tag uint16, kind byte, value string) string {
	return string(binary.BigEndian.AppendUint16(nil, tag)) + "\x00" + string(kind) + "\x00\x00\x00\x01" + (value + "\x00\x00\x00")[:4]
}

func short(orientation byte) string { return entry(0x112, 3, "\x00"+string(orientation)) }

// directory has 18 bytes if it has one entry. next is the offset of the thumbnail's.
func directory(next byte, entries ...string) string {
	return "\x00" + string(byte(len(entries))) + strings.Join(entries, "") + "\x00\x00\x00" + string(next)
}

func tiff(rest ...string) string { return "MM\x00*\x00\x00\x00\x08" + strings.Join(rest, "") }

func xmp(orientation int) string {
	return fmt.Sprintf(`<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/"><tiff:Orientation> %d </tiff:Orientation></rdf:Description>
</rdf:RDF></x:xmpmeta>`, orientation)
}

func app1(data string) string {
	return string(binary.BigEndian.AppendUint16([]byte("\xff\xe1"), uint16(len(data)+2))) + data
}

func exifSegment(directories ...string) string { return app1(exifHeader + tiff(directories...)) }

func xmpSegment(orientation int) string {
	return app1("http://ns.adobe.com/xap/1.0/\x00" + xmp(orientation))
}

func pngChunk(name, data string) string {
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), name+data...)
	return string(binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:])))
}

func rawProfile(name, data string) string {
	return fmt.Sprintf("\n%s\n%8d\n%x\n%x\n", name, len(data), data[:5], data[5:])
}

func deflated(t *testing.T, text string) string {
	var out strings.Builder
	w := zlib.NewWriter(&out)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

func TestOrientationIsFoundWhereverItIsKept(t *testing.T) {
	// with puts text into a fixture at an offset, which counts from the end if it is negative.
	with := func(name string, at int, text string) []byte {
		data := fixture(t, name)
		return slices.Insert(data, (len(data)+at)%len(data), []byte(text)...)
	}
	inJPEG := func(segments ...string) []byte { return with("baseline.jpg", 2, strings.Join(segments, "")) }
	inPNG := func(name, data string) []byte { return with("rgb.png", 33, pngChunk(name, data)) }
	inWebP := func(name, data string) []byte {
		file := append(binary.LittleEndian.AppendUint32(append(fixture(t, "lossless.webp"), name...), uint32(len(data))), data...)
		file = append(file, make([]byte, len(data)%2)...)
		binary.LittleEndian.PutUint32(file[4:], uint32(len(file)-8))
		return file
	}
	six, other := directory(0, short(6)), entry(0x128, 3, "\x00\x02")
	typed := func(kind byte, value string) []byte {
		return inJPEG(exifSegment(directory(0, entry(0x112, kind, value))))
	}

	for name, data := range map[string][]byte{
		"a byte":                typed(1, "\x06"),
		"text":                  typed(2, "6"),
		"a long":                typed(4, "\x00\x00\x00\x06"),
		"a signed short":        typed(8, "\x00\x06"),
		"a signed long":         typed(9, "\x00\x00\x00\x06"),
		"a fraction":            inJPEG(exifSegment(directory(0, entry(0x112, 5, "\x00\x00\x00\x1a")), "\x00\x00\x00\x06\x00\x00\x00\x01")),
		"after a fill byte":     inJPEG("\xff", exifSegment(six)),
		"after rubbish":         inJPEG(app1("x"), "\x00\x01", exifSegment(six)),
		"after the pixels":      with("baseline.jpg", -2, exifSegment(six)),
		"after a broken entry":  inJPEG(exifSegment(directory(0, entry(0x11a, 5, "\x00\x01\x00\x00"), short(6)))),
		"in the Exif directory": inJPEG(exifSegment(directory(0, entry(0x8769, 4, "\x00\x00\x00\x1a")), six)),
		"the first of two":      inJPEG(exifSegment(six), exifSegment(directory(0, short(8)))),
		"XMP beside EXIF":       inJPEG(exifSegment(directory(0, other)), xmpSegment(6)),
		"EXIF over XMP":         inJPEG(xmpSegment(8), exifSegment(six)),
		"PNG, after the pixels": with("rgb.png", -12, pngChunk("eXIf", tiff(six))),
		"PNG, JPEG's header":    inPNG("eXIf", exifHeader+tiff(six)),
		"PNG, the early chunk":  inPNG("exIf", tiff(six)),
		"PNG, orNT":             inPNG("orNT", "\x06"),
		"PNG, a property":       inPNG("tEXt", "exif:Orientation\x006"),
		"PNG, raw EXIF":         inPNG("zTXt", "Raw profile type exif\x00\x00"+deflated(t, rawProfile("exif", exifHeader+tiff(six)))),
		"PNG, raw APP1":         inPNG("tEXt", "Raw profile type APP1\x00"+rawProfile("APP1", exifHeader+tiff(six))),
		"PNG, raw XMP":          inPNG("tEXt", "Raw profile type xmp\x00"+rawProfile("xmp", xmp(6))),
		"PNG, XMP":              inPNG("iTXt", "XML:com.adobe.xmp\x00\x00\x00\x00\x00"+xmp(6)),
		"PNG, compressed XMP":   inPNG("iTXt", "XML:com.adobe.xmp\x00\x01\x00\x00\x00"+deflated(t, xmp(6))),
		"WebP, JPEG's header":   inWebP("EXIF", exifHeader+tiff(six)),
		"WebP, XMP":             inWebP("XMP ", xmp(6)),
	} {
		t.Run(name, func(t *testing.T) {
			img := made(t, jobFor(t, data, 800))
			assert.Equal(t, image.Pt(64, 96), img.Rect.Size())
			assert.InDeltaSlice(t, turned, quarters(img), 3)
		})
	}

	for name, data := range map[string][]byte{
		"damaged EXIF":        inJPEG(app1(exifHeader + "garbage!")),
		"the thumbnail's":     inJPEG(exifSegment(directory(26, other), six)),
		"a second picture's":  append(fixture(t, "baseline.jpg"), inJPEG(exifSegment(six))...),
		"stale XMP":           inJPEG(exifSegment(directory(0, short(1))), xmpSegment(6)),
		"damaged compression": inPNG("zTXt", "Raw profile type exif\x00\x00garbage"),
	} {
		t.Run("not "+name, func(t *testing.T) {
			assert.InDeltaSlice(t, upright, quarters(made(t, jobFor(t, data, 800))), 3)
		})
	}
}
