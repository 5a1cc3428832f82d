package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// spliceSize is the length from which a string or a slice is not copied until
// the whole message is known to fit, and then only once.
const spliceSize = 2048

// A wireWriter collects the bytes of one message.
type wireWriter struct {
	buf     []byte
	splices []splice
	owed    int // bytes that count towards the size and are not in buf
	limit   int // on size
	format  Format
}

// A splice is the sender's memory, which belongs before buf[at].
type splice struct {
	at   int
	data []byte
}

// A wireMark is a state that a writer can return to.
type wireMark struct{ len, splices, owed int }

func newWireWriter(buf []byte, f *Format) wireWriter {
	return wireWriter{buf: buf, limit: len(buf) + min(f.Limit, math.MaxInt/4), format: *f}
}

func (w *wireWriter) size() int        { return len(w.buf) + w.owed }
func (w *wireWriter) overflowed() bool { return w.size() > w.limit }
func (w *wireWriter) mark() wireMark   { return wireMark{len(w.buf), len(w.splices), w.owed} }

func (w *wireWriter) rewind(m wireMark) {
	w.buf, w.splices, w.owed = w.buf[:m.len], w.splices[:m.splices], m.owed
}

// expect reports whether n more bytes fit. If not, the writer has overflowed.
func (w *wireWriter) expect(n int) bool {
	if n > w.limit-w.size() {
		w.owed += n
		return false
	}
	return true
}

func (w *wireWriter) byte(b byte) { w.buf = append(w.buf, b) }
func (w *wireWriter) count(n int) { w.buf = binary.AppendUvarint(w.buf, uint64(n)) }
func (w *wireWriter) int(n int64) { w.buf = binary.AppendVarint(w.buf, n) }

// stable writes data, which must not change before finish.
func (w *wireWriter) stable(data []byte) {
	if len(data) < spliceSize {
		w.buf = append(w.buf, data...)
		return
	}
	w.splices = append(w.splices, splice{len(w.buf), data})
	w.owed += len(data)
}

func (w *wireWriter) string(s string) {
	w.count(len(s))
	w.stable(unsafe.Slice(unsafe.StringData(s), len(s)))
}

// flat writes the value at src by operations that are all flat.
func (w *wireWriter) flat(ops []wireOp, src unsafe.Pointer) {
	for i := range ops {
		o := &ops[i]
		switch s := unsafe.Add(src, o.offset); o.kind {
		case wireString:
			w.string(*(*string)(s))
		case wireFlatArray:
			for j := 0; j < o.count && !w.overflowed(); j++ {
				w.flat(o.elem.ops, unsafe.Add(s, uintptr(j)*o.elem.Size))
			}
		default:
			if o.size == 8 {
				w.buf = binary.NativeEndian.AppendUint64(w.buf, binary.NativeEndian.Uint64((*[8]byte)(s)[:]))
			} else {
				w.buf = append(w.buf, unsafe.Slice((*byte)(s), o.size)...)
			}
		}
	}
}

// finish returns the message, with its splices in place.
func (w *wireWriter) finish() []byte {
	if len(w.splices) == 0 {
		return w.buf
	}
	if w.size() > cap(w.buf) && w.format.Alloc != nil {
		w.buf = append(w.format.Alloc(w.size()), w.buf...)
	}
	if w.size() > cap(w.buf) {
		// Join is the one way to get memory that is not zeroed first.
		pieces, from := make([][]byte, 0, 2*len(w.splices)+1), 0
		for _, s := range w.splices {
			pieces, from = append(pieces, w.buf[from:s.at], s.data), s.at
		}
		return bytes.Join(append(pieces, w.buf[from:]), nil)
	}
	out, end, shift := w.buf[:w.size()], len(w.buf), w.owed
	for _, s := range slices.Backward(w.splices) {
		copy(out[s.at+shift:], out[s.at:end])
		end, shift = s.at, shift-len(s.data)
		copy(out[s.at+shift:], s.data)
	}
	return out
}

// A decodeFailure is the panic by which decoding stops.
type decodeFailure struct{ err error }

// A malformation is a panic like decodeFailure, cheap enough to inline.
type malformation string

func malformed(what malformation) { panic(what) }

func undecodable(format string, args ...any) {
	panic(decodeFailure{fmt.Errorf("transfer: cannot receive "+format, args...)})
}

// catchDecodeFailure also catches what the runtime, or an UnmarshalBinary
// method, raises on bad input, such as a map key that cannot be hashed.
func catchDecodeFailure(err *error) {
	switch r := recover().(type) {
	case nil:
	case decodeFailure:
		*err = r.err
	default:
		*err = fmt.Errorf("transfer: malformed message from another process: %v; "+
			"check that both sides use the same types and the same version of Cloister", r)
	}
}

// A wireReader consumes a message. Its methods panic with a decodeFailure.
type wireReader struct {
	data []byte
	pos  int
}

func (r *wireReader) take(n int) []byte {
	if uint(n) > uint(len(r.data)-r.pos) {
		malformed("it ends early")
	}
	r.pos += n
	return r.data[r.pos-n : r.pos]
}

func (r *wireReader) byte() byte {
	if uint(r.pos) >= uint(len(r.data)) {
		malformed("it ends early")
	}
	r.pos++
	return r.data[r.pos-1]
}

// count returns a number that is not negative.
func (r *wireReader) count() int {
	if r.pos < len(r.data) && r.data[r.pos] < 0x80 {
		r.pos++
		return int(r.data[r.pos-1])
	}
	n, size := binary.Uvarint(r.data[r.pos:])
	if size <= 0 || n > math.MaxInt {
		malformed("a length is invalid")
	}
	r.pos += size
	return int(n)
}

func (r *wireReader) int() int64 {
	n, size := binary.Varint(r.data[r.pos:])
	if size <= 0 {
		malformed("a number is invalid")
	}
	r.pos += size
	return n
}

// bytes returns a view of the message.
func (r *wireReader) bytes() []byte  { return r.take(r.count()) }
func (r *wireReader) string() string { return string(r.bytes()) }

// memory returns the bytes of a wireBytes or wireBools operation.
func (r *wireReader) memory(kind wireKind, n int) []byte {
	data := r.take(n)
	if kind == wireBools {
		for _, b := range data {
			if b > 1 {
				malformed("a bool is neither true nor false")
			}
		}
	}
	return data
}

// flat fills the value at dst by operations that are all flat.
func (r *wireReader) flat(ops []wireOp, dst unsafe.Pointer) {
	for i := range ops {
		o := &ops[i]
		switch d := unsafe.Add(dst, o.offset); o.kind {
		case wireString:
			*(*string)(d) = r.string()
		case wireFlatArray:
			for j := range uintptr(o.count) {
				r.flat(o.elem.ops, unsafe.Add(d, j*o.elem.Size))
			}
		case wireBools:
			copy(unsafe.Slice((*byte)(d), o.size), r.memory(wireBools, int(o.size)))
		default:
			layout.CopyBytes(d, unsafe.Pointer(unsafe.SliceData(r.take(int(o.size)))), o.size)
		}
	}
}

func (r *wireReader) end() {
	if r.pos != len(r.data) {
		malformed("bytes follow the value")
	}
}
