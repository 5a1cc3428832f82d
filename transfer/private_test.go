package transfer_test

import (
	"bufio"
	"bytes"
	"container/list"
	"encoding/base64"
	"hash/crc32"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
)

// privateField returns a field of the struct that v points to.
func privateField(v any, name string) reflect.Value {
	return reflect.ValueOf(v).Elem().FieldByName(name)
}

func TestAPrivatePointerToTheLibrarysVariableStillPointsToIt(t *testing.T) {
	encodingOf := func(w io.Writer) *base64.Encoding { return (*base64.Encoding)(privateField(w, "enc").UnsafePointer()) }
	assert.Same(t, base64.RawURLEncoding, encodingOf(mustCopy(t, base64.NewEncoder(base64.RawURLEncoding, io.Discard))))

	made := base64.URLEncoding.Strict()
	assert.NotSame(t, made, encodingOf(mustCopy(t, base64.NewEncoder(made, io.Discard))))

	// Where the variable's own value travels too, the two copies belong together.
	both := mustCopy(t, []any{base64.NewEncoder(base64.RawURLEncoding, io.Discard), base64.RawURLEncoding})
	assert.NotSame(t, base64.RawURLEncoding, both[1])
	assert.Same(t, both[1], encodingOf(both[0].(io.Writer)))
}

// Library values in the program's own variables.
var (
	ownBuffer bytes.Buffer
	ownReader = strings.NewReader("abc")
	ownLimit  = bufio.NewReader(ownReader)
	ownList   = after(list.New(), func(l *list.List) { l.PushBack(1) })
	ownNumber = big.NewInt(5)
)

func TestTheProgramsOwnVariablesAreCopied(t *testing.T) {
	w := mustCopy(t, bufio.NewWriter(&ownBuffer))
	must(w.WriteString("x"))
	assert.NoError(t, w.Flush())
	assert.Zero(t, ownBuffer.Len())

	assert.Equal(t, []byte("abc"), drain(mustCopy(t, ownLimit)))
	assert.Equal(t, 3, ownReader.Len())

	mustCopy(t, ownList.Front()).Value = 2
	mustCopy(t, ownList).PushBack(3)
	assert.Equal(t, []any{1, 1}, []any{ownList.Len(), ownList.Front().Value})

	n := mustCopy(t, *ownNumber)
	n.SetInt64(6)
	assert.EqualValues(t, 5, ownNumber.Int64())
}

func TestPrivateCapacityCostsLittle(t *testing.T) {
	large := make([]byte, 1<<20)
	assert.Equal(t, 1, mustCopy(t, bytes.NewBuffer(large[:1])).Cap())

	scanner := bufio.NewScanner(strings.NewReader(""))
	scanner.Buffer(large[1:2:1<<19], 1<<20)
	assert.Less(t, privateField(mustCopy(t, scanner), "buf").Cap(), 1<<19)
}

func TestAdviceNamesAValueThatTheSenderCanReach(t *testing.T) {
	type job struct{ Log *log.Logger }
	refusal := mustRefuse(t, job{log.New(os.Stderr, "", 0)})
	assert.Equal(t, "job.Log.out", refusal.Path)
	assert.Contains(t, refusal.Fix, "private to log.Logger")
	assert.Contains(t, refusal.Fix, "transfer.Share")

	// A type of the sender's own is within reach, whatever holds it.
	assert.Contains(t, mustRefuse(t, bufio.NewWriter(&chanWriter{make(chan []byte)})).Fix, "transfer.Channel")
}

type chanWriter struct{ lines chan []byte }

func (*chanWriter) Write(p []byte) (int, error) { return len(p), nil }

func TestAPointerThatItsLibraryComparesWithAVariableIsKeptAnywhere(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("--b--\r\n"))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	must(r.MultipartReader())
	assert.Same(t, r.MultipartForm, mustCopy(t, r.MultipartForm))
	assert.Same(t, r.MultipartForm, mustCopy(t, map[string]any{"form": r.MultipartForm})["form"])
	_, err := mustCopy(t, &http.Request{Header: r.Header, MultipartForm: r.MultipartForm}).MultipartReader()
	assert.ErrorContains(t, err, "called twice")

	// This one is made at run time, and the library's check for it picks the fast code.
	assert.NotZero(t, crc32.Checksum([]byte(r.Method), crc32.IEEETable))
	assert.Same(t, crc32.IEEETable, mustCopy(t, crc32.IEEETable))
	assert.Same(t, crc32.IEEETable, mustCopy(t, []*crc32.Table{crc32.IEEETable, crc32.IEEETable})[1])
}

func TestALibrarysOtherVariablesAreCopiedFromWhereTheSenderCanReach(t *testing.T) {
	assert.NotSame(t, http.DefaultClient, mustCopy(t, http.DefaultClient))
	assert.NotSame(t, unicode.Latin, mustCopy(t, struct{ T *unicode.RangeTable }{unicode.Latin}).T)
}
