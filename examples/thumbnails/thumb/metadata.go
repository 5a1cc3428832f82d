package thumb

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/bep/imagemeta"
)

// A blockKind is a kind of metadata that can hold an orientation. If they disagree, the
// lowest kind wins, and then the first block.
type blockKind int

const (
	noBlock     blockKind = iota
	exifBlock             // a TIFF structure, perhaps after exifHeader
	numberBlock           // the value alone, in decimal
	xmpBlock
)

// The names that blocks have in a JPEG file. Some programs keep them in other formats.
const (
	exifHeader = "Exif\x00"
	xmpHeader  = "http://ns.adobe.com/xap/1.0/\x00"
)

// readBlock returns as much of a block as can be read, up to a bound on memory.
func readBlock(r io.Reader) []byte {
	data, _ := io.ReadAll(io.LimitReader(r, 4<<20))
	return data
}

// readOrientation takes a picture whose metadata is damaged to be upright, as viewers do.
func readOrientation(blocks iter.Seq2[blockKind, []byte]) orientation {
	best, value := noBlock, 0
	for kind, data := range blocks {
		if best != noBlock && kind >= best {
			continue
		}
		text := string(data)
		switch kind {
		case exifBlock:
			text = exifOrientation(data)
		case xmpBlock:
			text = xmpOrientation(data)
		}
		if _, err := fmt.Sscanf(strings.TrimSpace(text), "%d", &value); err == nil {
			best = kind
		}
		if best == exifBlock {
			break
		}
	}
	return orientations[value]
}

// exifOrientation returns the main picture's tag as text, since programs store it in
// every type of number, or else "".
func exifOrientation(block []byte) (text string) {
	if rest, ok := bytes.CutPrefix(block, []byte(exifHeader)); ok && len(rest) > 0 {
		block = rest[1:] // a byte of padding
	}
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           bytes.NewReader(block),
		ImageFormat: imagemeta.TIFF,
		Sources:     imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool {
			return tag.Tag == "Orientation" && strings.HasPrefix(tag.Namespace, "IFD0")
		},
		HandleTag: func(tag imagemeta.TagInfo) error {
			text = strings.TrimPrefix(fmt.Sprint(tag.Value), "[") // of a list, the first
			return imagemeta.ErrStopWalking
		},
	})
	return text
}

// xmpOrientation returns the text of the tiff:Orientation element, or "". An attribute
// of that name is left alone, as it is by ImageMagick.
func xmpOrientation(block []byte) (text string) {
	name := xml.Name{Space: "http://ns.adobe.com/tiff/1.0/", Local: "Orientation"}
	packet := xml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(block, []byte(xmpHeader))))
	for {
		token, err := packet.Token()
		if err != nil {
			return ""
		}
		if start, ok := token.(xml.StartElement); ok && start.Name == name {
			_ = packet.DecodeElement(&text, &start) // damage leaves it empty
			return text
		}
	}
}
