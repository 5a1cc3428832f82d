package transfer_test

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/lzw"
	"compress/zlib"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	_ "crypto/md5"
	_ "crypto/sha1"
	_ "crypto/sha512"
	"encoding/ascii85"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"hash/crc64"
	"hash/fnv"
	"io"
	"math/big"
	"mime/quotedprintable"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/transfer"
)

// These tests copy each standard type that has settings at every one of them, and
// at several points in its work.

var longText = func() string {
	var b strings.Builder
	for i := range 40_000 {
		fmt.Fprint(&b, i*i%977, " ")
	}
	return b.String()
}()

var startingPoints = []int{0, 1000, 70_000}

type encoding struct {
	writer func(io.Writer) io.WriteCloser
	reader func(io.Reader) io.Reader
}

func encodings() map[string]encoding {
	all := map[string]encoding{
		"ascii85": {ascii85.NewEncoder, ascii85.NewDecoder},
		"hex":     {func(w io.Writer) io.WriteCloser { return &flushed{bufio.NewWriter(hex.NewEncoder(w))} }, hex.NewDecoder},
		"quoted-printable": {
			func(w io.Writer) io.WriteCloser { return quotedprintable.NewWriter(w) },
			func(r io.Reader) io.Reader { return quotedprintable.NewReader(r) },
		},
	}
	dictionary := []byte(longText[:500])
	for level := flate.HuffmanOnly; level <= flate.BestCompression; level++ {
		all[fmt.Sprint("gzip ", level)] = encoding{
			func(w io.Writer) io.WriteCloser { return must(gzip.NewWriterLevel(w, level)) },
			func(r io.Reader) io.Reader { return must(gzip.NewReader(r)) },
		}
		all[fmt.Sprint("zlib with a dictionary ", level)] = encoding{
			func(w io.Writer) io.WriteCloser { return must(zlib.NewWriterLevelDict(w, level, dictionary)) },
			func(r io.Reader) io.Reader { return must(zlib.NewReaderDict(r, dictionary)) },
		}
	}
	for _, order := range []lzw.Order{lzw.LSB, lzw.MSB} {
		all[fmt.Sprint("lzw ", order)] = encoding{
			func(w io.Writer) io.WriteCloser { return lzw.NewWriter(w, order, 8) },
			func(r io.Reader) io.Reader { return lzw.NewReader(r, order, 8) },
		}
	}
	for i, e := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding, base64.URLEncoding.Strict()} {
		all[fmt.Sprint("base64 ", i)] = encoding{
			func(w io.Writer) io.WriteCloser { return base64.NewEncoder(e, w) },
			func(r io.Reader) io.Reader { return base64.NewDecoder(e, r) },
		}
	}
	for i, e := range []*base32.Encoding{base32.StdEncoding, base32.HexEncoding.WithPadding('.')} {
		all[fmt.Sprint("base32 ", i)] = encoding{
			func(w io.Writer) io.WriteCloser { return base32.NewEncoder(e, w) },
			func(r io.Reader) io.Reader { return base32.NewDecoder(e, r) },
		}
	}
	return all
}

// A flushed is a bufio.Writer that closes.
type flushed struct{ *bufio.Writer }

func (f *flushed) Close() error { return f.Flush() }

func finish[W io.WriteCloser](p piped[W], text string) []byte {
	must(io.WriteString(p.w, text))
	must(0, p.w.Close())
	return p.out.Bytes()
}

func TestWritersAndReadersCarryOnAtEverySetting(t *testing.T) {
	for name, f := range encodings() {
		t.Run(name, func(t *testing.T) {
			for _, done := range startingPoints {
				src := pipe(f.writer)
				must(io.WriteString(src.w, longText[:done]))
				if flusher, ok := src.w.(interface{ Flush() error }); ok {
					require.NoError(t, flusher.Flush())
				}
				encoded := finish(mustCopy(t, src), longText[done:])
				require.True(t, bytes.Equal(finish(src, longText[done:]), encoded), "writer, after %d", done)

				r := f.reader(bytes.NewReader(encoded))
				must(io.ReadFull(r, make([]byte, done)))
				for _, r := range []io.Reader{mustCopy(t, r), r} {
					require.True(t, longText[done:] == string(must(io.ReadAll(r))), "reader, after %d", done)
				}
			}
		})
	}
}

func TestACompressorCarriesOnInAnotherProcessOrIsRefused(t *testing.T) {
	codec := wire.For[piped[*gzip.Writer]]()
	for level := flate.HuffmanOnly; level <= flate.BestCompression; level++ {
		for _, done := range startingPoints {
			src := pipe(func(w io.Writer) *gzip.Writer { return must(gzip.NewWriterLevel(w, level)) })
			must(io.WriteString(src.w, longText[:done]))
			if data, err := codec.Append(nil, src, 1<<30); err != nil {
				assert.ErrorAs(t, err, new(*transfer.Error))
			} else {
				got := finish(must(codec.Decode(data, 1<<30)), longText[done:])
				assert.True(t, bytes.Equal(finish(src, longText[done:]), got), "level %d, after %d", level, done)
			}
		}
	}
}

func TestArchivesAndTablesCarryOnAtEverySetting(t *testing.T) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		src := pipe(zip.NewWriter)
		add := func(p piped[*zip.Writer]) {
			must(io.WriteString(must(p.w.CreateHeader(&zip.FileHeader{Name: "a", Method: method})), longText))
		}
		add(src)
		alike(src, func(p piped[*zip.Writer]) any { add(p); must(0, p.w.Close()); return p.out.Bytes() })(t)
	}
	for _, kind := range []tar.Format{tar.FormatUSTAR, tar.FormatPAX, tar.FormatGNU} {
		src := pipe(tar.NewWriter)
		must(0, src.w.WriteHeader(&tar.Header{Name: "a", Size: 4, Format: kind}))
		must(io.WriteString(src.w, "ab"))
		alike(src, func(p piped[*tar.Writer]) any { return finish(p, "cd") })(t)
	}
	for flags := range tabwriter.Debug << 1 {
		src := pipe(func(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 2, 4, 1, ' ', flags) })
		must(io.WriteString(src.w, "a\tbb\t\nccc\t"))
		alike(src, func(p piped[*tabwriter.Writer]) any {
			must(io.WriteString(p.w, strings.Repeat("d\te\t\n", 20)))
			must(0, p.w.Flush())
			return p.out.String()
		})(t)
	}
}

func TestHashesAndCiphersCarryOnAtEverySetting(t *testing.T) {
	hashes := []hash.Hash{
		adler32.New(), fnv.New32(), fnv.New64a(), fnv.New128a(),
		crc64.New(crc64.MakeTable(crc64.ISO)), crc64.New(crc64.MakeTable(crc64.ECMA)), crc32.NewIEEE(),
		crc32.New(crc32.MakeTable(crc32.Castagnoli)), crc32.New(crc32.MakeTable(crc32.Koopman)),
	}
	for h := crypto.MD4; h <= crypto.SHA512_256; h++ {
		if h.Available() {
			hashes = append(hashes, h.New(), hmac.New(h.New, []byte("key")))
		}
	}
	for _, h := range hashes {
		for _, n := range []int{0, 3, 1000} {
			must(io.WriteString(h, longText[:n]))
			alike(h, digest)(t)
		}
	}
	for _, size := range []int{16, 24, 32} {
		block, iv := must(aes.NewCipher(make([]byte, size))), make([]byte, aes.BlockSize)
		for _, mode := range []cipher.BlockMode{cipher.NewCBCEncrypter(block, iv), cipher.NewCBCDecrypter(block, iv)} {
			alike(mode, func(m cipher.BlockMode) any { out := []byte(longText[:64]); m.CryptBlocks(out, out); return out })(t)
		}
		xor := func(s cipher.Stream) any { out := []byte(longText[:999]); s.XORKeyStream(out, out); return out }
		alike(after(cipher.NewCTR(block, iv), func(s cipher.Stream) { xor(s) }), xor)(t)
		for _, aead := range []cipher.AEAD{must(cipher.NewGCMWithNonceSize(block, 16)), must(cipher.NewGCMWithTagSize(block, 12))} {
			alike(aead, func(a cipher.AEAD) any { return a.Seal(nil, iv[:a.NonceSize()], iv, nil) })(t)
		}
	}
}

func TestParsersAndNumbersCarryOnAtEverySetting(t *testing.T) {
	for _, split := range []bufio.SplitFunc{bufio.ScanBytes, bufio.ScanRunes, bufio.ScanWords, bufio.ScanLines} {
		s := bufio.NewScanner(strings.NewReader(strings.Repeat("é b\n", 2000)))
		s.Split(split)
		s.Scan()
		alike(s, func(s *bufio.Scanner) any {
			var tokens []string
			for s.Scan() {
				tokens = append(tokens, s.Text())
			}
			return tokens
		})(t)
	}
	for _, set := range []func(*json.Decoder){func(*json.Decoder) {}, (*json.Decoder).UseNumber, (*json.Decoder).DisallowUnknownFields} {
		d := after(json.NewDecoder(strings.NewReader(strings.Repeat(`{"a": [1, "b"]} `, 500))), set)
		must(0, d.Decode(new(any)))
		alike(d, func(d *json.Decoder) any {
			var values []any
			for d.More() {
				values = append(values, nil)
				must(0, d.Decode(&values[len(values)-1]))
			}
			return values
		})(t)
	}
	for _, compile := range []func(string) *regexp.Regexp{regexp.MustCompile, regexp.MustCompilePOSIX} {
		for _, pattern := range []string{`^0 1`, `(1|12|121) +`, `^([0-9]+) (.)$`, `.`} {
			alike(compile(pattern), func(r *regexp.Regexp) any { return r.FindAllStringSubmatch(longText[:2000], -1) })(t)
		}
	}
	for mode := big.ToNearestEven; mode <= big.ToPositiveInf; mode++ {
		alike(big.NewFloat(-1).SetMode(mode).SetPrec(7), func(f *big.Float) any { return f.Quo(f, big.NewFloat(3)).String() })(t)
	}
}
