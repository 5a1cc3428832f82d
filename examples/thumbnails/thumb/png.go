package thumb

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"image"
	"image/png"
	"io"
	"strconv"
	"strings"
)

type pngFile struct{ file }

func (f pngFile) header() (image.Config, error) { return png.DecodeConfig(f.from(0)) }

func (f pngFile) decode() (picture, error) {
	pixels, err := png.Decode(f.from(0))
	return picture{pixels: pixels}, err
}

// chunks yields the type and data of each whole chunk, up to the last.
func (f pngFile) chunks(yield func(string, io.Reader) bool) {
	const signatureSize, checksumSize = 8, 4
	var head [8]byte // the length and the type
	for at := int64(signatureSize); string(head[4:]) != "IEND"; {
		if _, err := f.ReadAt(head[:], at); err != nil {
			return
		}
		start, length := at+int64(len(head)), int64(binary.BigEndian.Uint32(head[:]))
		if at = start + length + checksumSize; at > f.Size() || !yield(string(head[4:]), io.NewSectionReader(f, start, length)) {
			return
		}
	}
}

func (f pngFile) metadata(yield func(blockKind, []byte) bool) {
	for name, chunk := range f.chunks {
		var kind blockKind
		var data []byte
		switch name {
		case "eXIf", "exIf": // the second is from before it was standard
			kind, data = exifBlock, readBlock(chunk)
		case "orNT": // ImageMagick's own
			if data = readBlock(chunk); len(data) == 1 {
				kind, data = numberBlock, []byte(strconv.Itoa(int(data[0])))
			}
		case "tEXt", "zTXt", "iTXt":
			kind, data = textBlock(name, readBlock(chunk))
		}
		if kind != noBlock && !yield(kind, data) {
			return
		}
	}
}

// keywords are those of the text chunks that may hold an orientation, in lower case.
var keywords = map[string]blockKind{
	"raw profile type exif": exifBlock,
	"raw profile type app1": exifBlock,
	"raw profile type xmp":  xmpBlock,
	"xml:com.adobe.xmp":     xmpBlock,
	"exif:orientation":      numberBlock,
	"tiff:orientation":      numberBlock,
}

// textBlock returns the metadata in a text chunk of any of the three types.
func textBlock(name string, chunk []byte) (blockKind, []byte) {
	key, text, _ := bytes.Cut(chunk, []byte{0})
	keyword := strings.ToLower(string(key))
	if keywords[keyword] == noBlock || len(text) == 0 {
		return noBlock, nil
	}
	compressed := name == "zTXt" || name == "iTXt" && text[0] == 1
	switch name {
	case "zTXt":
		text = text[1:] // the method
	case "iTXt": // the flag, the method, the language and the translated keyword
		fields := bytes.SplitN(text[min(2, len(text)):], []byte{0}, 3)
		text = fields[len(fields)-1]
	}
	if compressed {
		r, err := zlib.NewReader(bytes.NewReader(text))
		if err != nil {
			return noBlock, nil
		}
		text = readBlock(r)
	}
	// A raw profile is its name, its length, and lines of hexadecimal.
	if words := bytes.Fields(text); strings.HasPrefix(keyword, "raw") && len(words) > 2 {
		text, _ = hex.AppendDecode(nil, bytes.Join(words[2:], nil))
	}
	return keywords[keyword], text
}

func (f pngFile) explain(err error) error {
	var last string
	for last = range f.chunks {
		if last == "CgBI" {
			return unsupported("Apple's variant of PNG for iOS apps (CgBI)")
		}
	}
	if last != "IEND" {
		return errCutShort
	}
	return damaged(err)
}
