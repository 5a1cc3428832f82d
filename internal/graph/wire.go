package graph

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// The wire files carry values to another process, under the rules of Copy.
//
// A type is compiled into a wireType (wiretype.go, wirerules.go). The encoder
// and the decoder walk it in the same order (wireencode.go, wiredecode.go), so
// a message holds no field names and numbers its objects implicitly. The encoder
// finds identity and overlaps with a walker's tables. The decoder trusts
// nothing: it checks each reference against the type of its target, and pays for
// each allocation with input that is still to come. docs/wire.md has the format.

// ErrTooLarge is matched by the error for an encoding that exceeds its limit.
var ErrTooLarge = errors.New("transfer: the value is too large to send to another process")

func tooLarge(limit int) error {
	return fmt.Errorf("%w: its encoding exceeds the limit of %d bytes; send it in parts, or raise the limit", ErrTooLarge, limit)
}

// A Wire encodes and decodes values of type T. It is safe for concurrent use.
// Get one from [WireFor]: the zero Wire is not usable.
type Wire[T any] struct{ t *wireType }

// WireFor returns the Wire of T. It also makes T, the types that T mentions, and
// pointers to the named ones among them, decodable inside interfaces.
func WireFor[T any]() Wire[T] {
	t := wireTypeOf(reflect.TypeFor[T]())
	if !t.announced.Load() {
		knownTypes.add(t.typ)
		t.announced.Store(true)
	}
	return Wire[T]{t}
}

// Fingerprint is equal in two programs exactly when their T has the same type
// names, field names, field order and kinds throughout.
func (w Wire[T]) Fingerprint() [16]byte { return w.t.fingerprint() }

// Append appends the encoding of v, at most limit bytes, to buf. An error is an
// [*Error] or matches [ErrTooLarge], and comes with buf as it was.
func (w Wire[T]) Append(buf []byte, v T, limit int) ([]byte, error) {
	t := w.t.current()
	if t.min > limit {
		return buf, tooLarge(limit)
	}
	if !t.flat {
		return appendDeep(buf, t, &v, limit)
	}
	out := newWireWriter(buf, limit)
	if out.flat(t.ops, unsafe.Pointer(&v)); out.overflowed() {
		return buf, tooLarge(limit)
	}
	return out.finish(), nil
}

func appendDeep[T any](buf []byte, t *wireType, v *T, limit int) ([]byte, error) {
	e := newEncoder(buf, limit)
	defer e.release()
	slot, r := takeRoot[T](&e.walker, t)
	r.src = *v
	e.encode(t, unsafe.Pointer(&r.src))
	if e.err != nil {
		e.locateRefusal(t, unsafe.Pointer(&r.src))
	}
	*r, *slot = root[T]{}, r
	switch {
	case e.err != nil:
		return buf, e.err
	case e.overflowed():
		return buf, tooLarge(limit)
	}
	return e.finish(), nil
}

// takeRoot borrows a zero root from w. The caller zeroes it and puts it back.
func takeRoot[T any](w *walker, t *wireType) (*any, *root[T]) {
	slot := &w.roots[t.plan.id%uint32(len(w.roots))]
	r, ok := (*slot).(*root[T])
	if !ok {
		r = new(root[T])
	}
	*slot = nil
	return slot, r
}

// Decode returns the value that Append encoded as data, which may come from
// anyone. The result does not alias data, and takes memory in proportion to its
// length. Data longer than limit, or a value that would take more than eight
// times limit and 64 MiB, gives an error that matches [ErrTooLarge].
func (w Wire[T]) Decode(data []byte, limit int) (v T, err error) {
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
	d := newDecoder(data, limit)
	defer d.release()
	defer catchDecodeFailure(&err)
	slot, r := takeRoot[T](&d.heap, t)
	d.decode(t, unsafe.Pointer(&r.dst))
	v = r.dst
	*r, *slot = root[T]{}, r
	return v, nil
}
