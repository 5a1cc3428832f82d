// Package wire carries values to another process, under the rules of the copy.
//
// A type is compiled into a wireType (type.go, rules.go). The encoder and the
// decoder walk it in the same order (encode.go, decode.go), so a message holds no
// field names and numbers its objects implicitly. The encoder finds identity and
// overlaps with package walk. The decoder trusts nothing: it checks each reference
// against the type of its target, and pays for each allocation with input that is
// still to come. docs/wire.md has the format.
package wire

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/walk"
)

// ErrTooLarge is matched by the error for an encoding that exceeds its limit.
var ErrTooLarge = errors.New("transfer: the value is too large to send to another process")

func tooLarge(limit int) error {
	return fmt.Errorf("%w: its encoding exceeds the limit of %d bytes; send it in parts", ErrTooLarge, limit)
}

// A Codec encodes and decodes values of type T. It is safe for concurrent use.
// Get one from [For]: the zero Codec is not usable.
type Codec[T any] struct{ t *wireType }

// For returns the Codec of T. It also makes T, the types that T mentions, and
// pointers to the named ones among them, decodable inside interfaces.
func For[T any]() Codec[T] { return Codec[T]{announce(reflect.TypeFor[T]())} }

func announce(typ reflect.Type) *wireType {
	t := plans.Of(typ)
	if !t.announced.Load() {
		knownTypes.add(t.Go)
		t.announced.Store(true)
	}
	return t
}

// Fingerprint is equal in two programs exactly when their T has the same type
// names, field names, field order and kinds throughout.
func (w Codec[T]) Fingerprint() [16]byte { return w.t.fingerprint() }

// Append appends the encoding of v, at most limit bytes, to buf. An error is a
// *transfer.Error or matches [ErrTooLarge], and comes with buf as it was.
func (w Codec[T]) Append(buf []byte, v T, limit int) ([]byte, error) {
	t := w.t.current()
	f := Format{Limit: limit}
	if t.flat {
		return f.appendFlat(buf, t, unsafe.Pointer(&v))
	}
	e := newEncoder(buf, &f)
	defer e.release()
	r := walk.TakeRoot[T](&e.State, &t.Type)
	r.Src = v
	buf, err := e.message(buf, t, unsafe.Pointer(&r.Src))
	r.Return(&e.State, &t.Type)
	return buf, err
}

// Decode returns the value that Append encoded as data, which may come from
// anyone. The result does not alias data, and takes memory in proportion to its
// length. Data longer than limit, or a value that would take more than eight
// times limit and 64 MiB, gives an error that matches [ErrTooLarge].
func (w Codec[T]) Decode(data []byte, limit int) (v T, err error) {
	if len(data) > limit {
		return v, tooLarge(limit)
	}
	t := w.t.current()
	if !t.flat {
		return decodeDeep[T](t, data, limit)
	}
	if err := decodeFlat(t, unsafe.Pointer(&v), data); err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}

func decodeFlat(t *wireType, dst unsafe.Pointer, data []byte) (err error) {
	defer catchDecodeFailure(&err)
	in := wireReader{data: data}
	in.flat(t.ops, dst)
	in.end()
	return nil
}

func decodeDeep[T any](t *wireType, data []byte, limit int) (v T, err error) {
	d := newDecoder(data, &Format{Limit: limit})
	defer d.release()
	defer catchDecodeFailure(&err)
	r := walk.TakeRoot[T](&d.roots, &t.Type)
	d.decode(t, unsafe.Pointer(&r.Dst))
	v = r.Dst
	r.Return(&d.roots, &t.Type)
	return v, nil
}
