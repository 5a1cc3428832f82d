package wire

import (
	"reflect"
	"unsafe"
)

// A Format is the terms on which two processes exchange values. Its methods do what
// those of a [Codec] do, for types that are known only at run time.
type Format struct {
	// Limit is the most bytes in an encoding.
	Limit int
	// SameProgram says that the other process runs this very executable, and is
	// trusted. Functions, types and package variables are then named by their place in
	// it. Without it, no input can refer to code or to existing memory.
	SameProgram bool
	// Alloc, unless nil, returns an empty slice with room for a large encoding.
	Alloc func(size int) []byte
	// These, unless nil, carry actors' Refs and Replies, which are otherwise refused.
	Exporter Exporter
	Importer Importer

	learning bool // see Learn
}

// Know is [For] for a type that is known only at run time. It returns the fingerprint.
func Know(t reflect.Type) [16]byte { return announce(t).fingerprint() }

// Append is [Codec.Append] for the value that src points to.
func (f Format) Append(buf []byte, src any) ([]byte, error) {
	t, p := target(src)
	if t.flat {
		return f.appendFlat(buf, t, p)
	}
	e := newEncoder(buf, &f)
	defer e.release()
	return e.message(buf, t, p)
}

// Decode is [Codec.Decode] into the zero value that dst points to. After an error that
// value must not be used.
func (f Format) Decode(data []byte, dst any) (err error) {
	t, p := target(dst)
	switch {
	case len(data) > f.Limit:
		return tooLarge(f.Limit)
	case t.flat:
		return decodeFlat(t, p, data)
	}
	d := newDecoder(data, &f)
	defer d.release()
	defer catchDecodeFailure(&err)
	d.decode(t, p)
	return nil
}

func target(pointer any) (*wireType, unsafe.Pointer) {
	v := reflect.ValueOf(pointer)
	return plans.Of(v.Type().Elem()), v.UnsafePointer()
}

func (f Format) appendFlat(buf []byte, t *wireType, src unsafe.Pointer) ([]byte, error) {
	out := newWireWriter(buf, &f)
	if out.expect(t.min) {
		out.flat(t.ops, src)
	}
	if out.overflowed() {
		return buf, tooLarge(f.Limit)
	}
	return out.finish(), nil
}

// message encodes the value at src, which is on the heap, after buf.
func (e *encoder) message(buf []byte, t *wireType, src unsafe.Pointer) ([]byte, error) {
	if e.expect(t.min) {
		e.encode(t, src)
	}
	switch {
	case e.Err != nil:
		return buf, e.Locate(e, &t.Type, src)
	case e.overflowed():
		return buf, tooLarge(e.format.Limit)
	}
	return e.finish(), nil
}
