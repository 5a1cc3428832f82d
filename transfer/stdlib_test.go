package transfer_test

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"container/list"
	"container/ring"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/x509"
	"database/sql"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"hash"
	"hash/crc32"
	"hash/maphash"
	"image"
	"image/color"
	"image/color/palette"
	"index/suffixarray"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"math/big"
	oldrand "math/rand"
	"math/rand/v2"
	"net"
	"net/http"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"text/template"
	"time"
	"unique"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestImmutableLibraryValuesStayEqual(t *testing.T) {
	pc, _, _, _ := runtime.Caller(0)
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	for _, v := range []any{
		time.Now(), time.Now().In(time.FixedZone("east", 3600)), time.Local, time.UTC, time.Second,
		netip.MustParseAddr("fe80::1%eth0"), netip.MustParsePrefix("10.0.0.0/8"), netip.MustParseAddrPort("[::1]:80"),
		unique.Make("interned"), reflect.TypeFor[Config](), runtime.FuncForPC(pc), frame,
		sql.NullTime{Time: time.Now(), Valid: true}, elliptic.P256(), elliptic.P384().Params(), ecdh.P256(), ecdh.X25519(),
		color.RGBAModel, types.Typ[types.Int], http.NoBody, http.ServerContextKey, io.Discard, os.Interrupt,
		maphash.MakeSeed(), os.DirFS("."), slog.DiscardHandler,
	} {
		assert.True(t, mustCopy(t, []any{v})[0] == v, "%T", v)
	}
	now := time.Now()
	assert.NotSame(t, &now, mustCopy(t, &now))
	assert.Same(t, time.Local, mustCopy(t, &now).Location())
}

// alike checks that a copy of src behaves as src does. use may change its
// argument: it runs on the copy first, so anything shared shows up.
func alike[T any](src T, use func(T) any) func(*testing.T) {
	return func(t *testing.T) {
		got := use(mustCopy(t, src))
		assert.Equal(t, use(src), got)
	}
}

func printed[T any](v T) any { return fmt.Sprintf("%+v", v) }

func digest(h hash.Hash) any {
	h.Write([]byte("more"))
	return h.Sum(nil)
}

func drain[R io.Reader](r R) any { return must(io.ReadAll(r)) }

// after returns v once prepare has put it in the middle of its work.
func after[T any](v T, prepare func(T)) T {
	prepare(v)
	return v
}

func gzipped(text string) *bytes.Buffer {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return &b
}

// A piped value is a writer together with the buffer that it writes to.
type piped[W any] struct {
	w   W
	out *bytes.Buffer
}

func pipe[W any](open func(io.Writer) W) piped[W] {
	out := new(bytes.Buffer)
	return piped[W]{open(out), out}
}

func TestLibraryValuesWorkAfterACopy(t *testing.T) {
	type source struct {
		files *token.FileSet
		file  *ast.File
	}
	files := token.NewFileSet()
	text := strings.Repeat("some words, and 42 more\n", 3000)
	key := make([]byte, 16)
	block := must(aes.NewCipher(key))
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "message", 0)
	record.Add("s", "text", "n", 1, "t", time.Now(), "list", []int{1}, "err", io.EOF, slog.Group("g", "a", "b", slog.Group("h", "c", 2)))

	for name, check := range map[string]func(*testing.T){
		"bytes.Buffer": alike(bytes.NewBufferString("abc"), drain),
		"bytes.Reader": alike(bytes.NewReader([]byte("abc")), drain),
		"strings.Builder": alike(after(new(strings.Builder), func(b *strings.Builder) { b.WriteString("a") }),
			func(b *strings.Builder) any { b.WriteString("b"); return b.String() }),
		"strings.Replacer": alike(after(strings.NewReplacer("ab", "1", "cd", "2"), func(r *strings.Replacer) { r.Replace("") }),
			func(r *strings.Replacer) any { return r.Replace("abcd") }),
		"bufio.Reader": alike(after(bufio.NewReader(strings.NewReader(text)), func(r *bufio.Reader) { must(r.ReadByte()) }), drain),
		"bufio.Scanner": alike(after(bufio.NewScanner(strings.NewReader(text)), func(s *bufio.Scanner) { s.Scan() }),
			func(s *bufio.Scanner) any { return fmt.Sprint(s.Text(), s.Scan(), s.Text()) }),
		"io.MultiReader": alike(io.MultiReader(strings.NewReader("a"), io.LimitReader(strings.NewReader("bc"), 1)), drain),
		"gzip.Reader":    alike(after(must(gzip.NewReader(gzipped(text))), func(r *gzip.Reader) { must(r.Read(make([]byte, 9))) }), drain),
		"gzip.Writer": alike(after(pipe(gzip.NewWriter), func(p piped[*gzip.Writer]) { must(io.WriteString(p.w, text)) }),
			func(p piped[*gzip.Writer]) any {
				must(io.WriteString(p.w, text))
				must(0, p.w.Close())
				return p.out.Bytes()
			}),
		"tar.Header": alike(&tar.Header{Name: "a", PAXRecords: map[string]string{"k": "v"}}, printed),

		"list.List": alike(after(list.New(), func(l *list.List) { l.PushBack(1); l.PushBack(2) }),
			func(l *list.List) any {
				l.PushBack(3)
				return []any{l.Remove(l.Front()), l.Len(), l.Back().Prev().Value}
			}),
		"ring.Ring":         alike(ring.New(5), func(r *ring.Ring) any { r.Unlink(2); return r.Len() }),
		"suffixarray.Index": alike(suffixarray.New([]byte("banana")), func(x *suffixarray.Index) any { return x.Lookup([]byte("an"), -1) }),

		"big.Int":      alike(new(big.Int).Lsh(big.NewInt(3), 200), func(n *big.Int) any { return n.Add(n, n).String() }),
		"big.Rat":      alike(big.NewRat(1, 3), func(n *big.Rat) any { return n.Mul(n, n).String() }),
		"big.Float":    alike(big.NewFloat(1.5), func(n *big.Float) any { return n.Mul(n, n).String() }),
		"rand.Rand":    alike(oldrand.New(oldrand.NewSource(1)), func(r *oldrand.Rand) any { return r.Int63() ^ int64(r.Uint64()) }),
		"rand/v2.Rand": alike(rand.New(rand.NewChaCha8([32]byte{})), func(r *rand.Rand) any { return r.Uint64() }),

		"sha256":       alike(sha256.New(), digest),
		"sha3":         alike[hash.Hash](sha3.New256(), digest),
		"hmac":         alike(hmac.New(sha256.New, key), digest),
		"crc32":        alike[hash.Hash](crc32.New(crc32.MakeTable(crc32.Castagnoli)), digest),
		"maphash.Hash": alike[hash.Hash](after(new(maphash.Hash), func(h *maphash.Hash) { h.Seed() }), digest),
		"AES-GCM":      alike(must(cipher.NewGCM(block)), func(a cipher.AEAD) any { return a.Seal(nil, key[:12], key, nil) }),
		"AES-CTR":      alike(cipher.NewCTR(block, key), func(s cipher.Stream) any { return drain(cipher.StreamReader{S: s, R: strings.NewReader(text)}) }),
		"DES-CBC": alike(cipher.NewCBCEncrypter(must(des.NewCipher(key[:8])), key[:8]),
			func(m cipher.BlockMode) any { out := make([]byte, 16); m.CryptBlocks(out, key); return out }),

		"base64.Encoding": alike(base64.URLEncoding, func(e *base64.Encoding) any { return e.EncodeToString(key) }),
		"json.RawMessage": alike(json.RawMessage("{}"), func(m json.RawMessage) any { m[0]++; return m }),
		"json.Decoder": alike(after(json.NewDecoder(strings.NewReader(`[1, "a"]`)), func(d *json.Decoder) { must(d.Token()); must(d.Token()) }),
			func(d *json.Decoder) any { return must(d.Token()) }),
		"xml.Decoder": alike(after(xml.NewDecoder(strings.NewReader("<a><b/></a>")), func(d *xml.Decoder) { must(d.Token()) }),
			func(d *xml.Decoder) any { return must(d.Token()) }),
		"csv.Reader": alike(after(csv.NewReader(strings.NewReader(text)), func(r *csv.Reader) { must(r.Read()) }),
			func(r *csv.Reader) any { return must(r.ReadAll()) }),
		"regexp.Regexp": alike(regexp.MustCompile(`(?i)(\pL+), and (\d+)|^x$`), func(r *regexp.Regexp) any { return r.FindStringSubmatch(text) }),
		"template.Template": alike(template.Must(template.New("t").Parse("{{range .}}{{len .}}{{end}}")),
			func(t *template.Template) any {
				var b strings.Builder
				must(0, t.Execute(&b, []string{"ab"}))
				return b.String()
			}),
		"ast.File": alike(source{files, must(parser.ParseFile(files, "a.go", "package a\n// F.\nfunc F(n int) { F(n) }", parser.ParseComments))},
			func(s source) any {
				s.file.Name.Name += "b"
				var b strings.Builder
				must(0, format.Node(&b, s.files, s.file))
				return b.String()
			}),

		"image.RGBA": alike(image.NewRGBA(image.Rect(0, 0, 8, 8)).SubImage(image.Rect(2, 2, 4, 4)),
			func(m image.Image) any { m.(*image.RGBA).Pix[0]++; return m.At(2, 2) }),
		"image.YCbCr":    alike(image.NewYCbCr(image.Rect(0, 0, 8, 8), image.YCbCrSubsampleRatio420), func(m *image.YCbCr) any { m.Cb[0]++; return m.At(0, 0) }),
		"image.Paletted": alike(image.NewPaletted(image.Rect(0, 0, 2, 2), palette.Plan9), func(m *image.Paletted) any { m.Pix[0]++; return m.At(0, 0) }),

		"net.IPNet":    alike(&net.IPNet{IP: net.IPv4(10, 0, 0, 0), Mask: net.CIDRMask(8, 32)}, printed),
		"url.URL":      alike(must(url.Parse("https://u:p@example.com/a?b=c")), printed),
		"mail.Address": alike(must(mail.ParseAddress("A <a@example.com>")), printed),
		"http.Header":  alike(http.Header{"A": {"1"}}, func(h http.Header) any { h.Add("A", "2"); return h }),
		"http.Request": alike(must(http.ReadRequest(bufio.NewReader(strings.NewReader("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi")))),
			func(r *http.Request) any { return drain(r.Body) }),
		"fs.FileInfo":  alike(must(os.Stat(".")), func(i fs.FileInfo) any { return []any{i.ModTime(), os.SameFile(i, must(os.Stat(".")))} }),
		"fs.DirEntry":  alike(must(os.ReadDir("."))[0], func(e fs.DirEntry) any { return must(e.Info()).Name() }),
		"fstest.MapFS": alike(fstest.MapFS{"a": {Data: key}}, func(m fstest.MapFS) any { return must(m.ReadFile("a")) }),

		"log.Logger": alike(pipe(func(w io.Writer) *log.Logger { return log.New(w, "p ", 0) }),
			func(p piped[*log.Logger]) any { p.w.Print("x"); return p.out.String() }),
		"slog.Record": alike(record, func(r slog.Record) any {
			var b strings.Builder
			r.Add("late", 1)
			must(0, slog.NewJSONHandler(&b, nil).Handle(t.Context(), r))
			return b.String()
		}),
		"slog.Value": alike(slog.GroupValue(slog.Any("list", []int{1})), func(v slog.Value) any {
			v.Group()[0].Value.Any().([]int)[0]++
			v.Group()[0].Key += "s"
			return v.String()
		}),
	} {
		t.Run(name, check)
	}
}

func TestKeysAndCertificatesWorkAfterACopy(t *testing.T) {
	_, edKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for _, key := range []crypto.Signer{
		edKey, must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)), must(rsa.GenerateKey(cryptorand.Reader, 1024)),
	} {
		out := mustCopy(t, key)
		assert.True(t, key.(interface{ Equal(crypto.PrivateKey) bool }).Equal(out), "%T", key)

		blank := &x509.Certificate{SerialNumber: big.NewInt(1)}
		cert := must(x509.ParseCertificate(must(x509.CreateCertificate(cryptorand.Reader, blank, blank, key.Public(), out))))
		cert = mustCopy(t, cert)
		assert.NoError(t, cert.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature), "%T", key)
	}

	ours, theirs := must(ecdh.P256().GenerateKey(cryptorand.Reader)), must(ecdh.P256().GenerateKey(cryptorand.Reader))
	assert.Equal(t, must(ours.ECDH(theirs.PublicKey())), must(mustCopy(t, ours).ECDH(theirs.PublicKey())))
}
