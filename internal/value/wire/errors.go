package wire

import (
	"encoding/binary"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/standin"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// An error crosses as a record, from which the receiver makes the best that it
// can: its own sentinel of that name, or else the error's value, or else a
// stand-in from the text and the causes. The value is a graph of its own, so a
// receiver that cannot decode it can skip it.

const (
	// maxErrorDepth bounds the nesting of records. Deeper errors are summed up by
	// the sentinels among them.
	maxErrorDepth = 100
	// maxErrorWeight bounds the errors that errors.Is visits under a decoded one.
	// Records that share their causes could otherwise make that exponential.
	maxErrorWeight = 1 << 20
	// standInSize is the memory that a stand-in takes, less its text and its causes.
	standInSize = 64
)

// AppendError appends an encoding of err, which may be nil, to buf. It never
// fails: to fit in limit bytes it gives up first the values of the errors, then
// all of the chain but its sentinels, and then the end of the text. The shortest
// encoding of an error takes up to seven bytes, whatever the limit.
func AppendError(buf []byte, err error, limit int) []byte {
	return Format{Limit: limit}.AppendError(buf, err)
}

// AppendError is the function of that name, on the terms of f.
func (f Format) AppendError(buf []byte, err error) []byte {
	if err == nil {
		return append(buf, heldNil)
	}
	const overhead = 16
	for attempt := 0; ; attempt++ {
		switch attempt {
		case 1:
			err = standin.New(standin.Text(err), f.sentinelsUnder(err), nil)
		case 2:
			err = standin.New(shorten(standin.Text(err), f.Limit/2), causesOf(err), nil)
		case 3:
			err, f.Limit = standin.New(shorten(standin.Text(err), f.Limit-overhead), nil, nil), max(f.Limit, overhead)
		}
		if out, ok := appendRecord(buf, err, &f); ok {
			return out
		}
	}
}

func appendRecord(buf []byte, err error, f *Format) ([]byte, bool) {
	e := newEncoder(buf, f)
	defer e.release()
	e.byte(heldError)
	if e.errorRecord(err); e.stopped() {
		return nil, false
	}
	return e.finish(), true
}

func shorten(text string, n int) string {
	const ellipsis = "..."
	switch {
	case len(text) <= n:
		return text
	case n < len(ellipsis):
		return ""
	}
	return strings.ToValidUTF8(text[:n-len(ellipsis)], "") + ellipsis
}

// DecodeError returns the error that [AppendError] encoded as data, or else the
// reason why data is no such encoding. It is as safe as [Codec.Decode].
func DecodeError(data []byte, limit int) (decoded, malformed error) {
	return Format{Limit: limit}.DecodeError(data)
}

// DecodeError is the function of that name, on the terms of f.
func (f Format) DecodeError(data []byte) (decoded, malformed error) {
	if len(data) > f.Limit {
		return nil, tooLarge(f.Limit)
	}
	d := newDecoder(data, &f)
	defer d.release()
	defer catchDecodeFailure(&malformed)
	return d.loneError(), nil
}

func (d *decoder) loneError() (err error) {
	switch d.byte() {
	case heldNil:
	case heldError:
		err = d.heldError()
	default:
		malformed("it is not an error")
	}
	d.end()
	return err
}

// needsRecord reports whether an error of type t must cross as a record when an
// interface of type static holds it. That is so where a stand-in could take its
// place: in an error, and in an any that is part of an error.
func needsRecord(static reflect.Type, t *wireType, errorDepth, keyDepth int) bool {
	if keyDepth > 0 && !t.Direct {
		return false // a key is spelled out, so that hashing it costs no more than reading it
	}
	return static == layout.ErrorType || layout.ErrorType.Implements(static) && (errorDepth > 0 || static.NumMethod() > 0)
}

// sentErrors numbers the records of a message as they are completed.
type sentErrors struct {
	numbers map[layout.Interface]int // or unfinished
	order   []layout.Interface
	depth   int
	wasted  int // bytes of values that were written and then given up
}

const unfinished = -1

// forget drops all but the first n records.
func (s *sentErrors) forget(n int) {
	for _, key := range s.order[n:] {
		delete(s.numbers, key)
	}
	s.order = s.order[:n]
}

// errorRecord writes the number, plus one, of an earlier record. Or it writes
// zero, the sentinel's name or variables, the text, the causes and the value.
func (e *encoder) errorRecord(err error) {
	key, sent := layout.WordsOf(err), &e.sent
	if number, ok := sent.numbers[key]; ok {
		if number == unfinished {
			e.Refuse(reflect.TypeOf(err), &errorCycle)
		}
		e.count(number + 1)
		return
	}
	walk.Put(&sent.numbers, key, unfinished)
	sent.depth++

	name := sentinels.nameOf(err)
	e.count(0)
	e.string(name)
	if name == "" && e.format.SameProgram {
		e.maybeSentinel(plans.Of(reflect.TypeOf(err)), key.Data)
	}
	e.string(standin.Text(err))
	var causes []error
	switch {
	case sent.depth < maxErrorDepth:
		causes = causesOf(err)
	case sent.depth == maxErrorDepth:
		causes = e.format.sentinelsUnder(err)
	}
	for _, cause := range causes {
		if sent.numbers[layout.WordsOf(cause)] != unfinished && !e.stopped() {
			e.byte(1)
			e.errorRecord(cause)
		}
	}
	e.byte(0)
	if name != "" || standin.Is(err) || sent.depth >= maxErrorDepth || sent.wasted > e.limit || e.stopped() || !e.errorValue(err) {
		e.byte(0)
	}

	sent.depth--
	sent.numbers[key] = len(sent.order)
	sent.order = append(sent.order, key)
}

// errorValue writes a one, a length, and the type and value of err. It writes
// nothing, and returns false, if the value is refused or does not fit.
func (e *encoder) errorValue(err error) bool {
	before, records := e.mark(), len(e.sent.order)
	e.byte(1)
	e.buf = binary.LittleEndian.AppendUint64(e.buf, 0)
	lengthEnd, start := len(e.buf), e.size()

	inner := encoders.Get().(*encoder)
	defer inner.release()
	inner.outgoing = e.outgoing
	t, src := plans.Of(reflect.TypeOf(err)), layout.WordsOf(err).Data
	if t.Direct {
		src = unsafe.Pointer(new(src))
	}
	inner.typeName(t)
	if inner.types = inner.types[:0]; e.expect(t.min) {
		inner.encode(t, src)
	}
	e.sent.forget(records) // a receiver that skips the value does not see these
	if inner.stopped() {
		e.sent.wasted += len(e.buf) - before.len
		e.rewind(before)
		return false
	}
	binary.LittleEndian.PutUint64(e.buf[lengthEnd-8:], uint64(e.size()-start))
	return true
}

// maybeSentinel writes whether a variable holds an error, and if so which.
func (e *encoder) maybeSentinel(t *wireType, data unsafe.Pointer) {
	if refs := e.format.variablesOf(t, data); len(refs) > 0 {
		e.byte(refSentinel)
		e.placeSentinel(t, data, refs)
	} else {
		e.byte(refNil)
	}
}

// sentinelPointer writes what there is to say of a pointer of type t if it is a sentinel, and
// reports whether that is all.
func (e *encoder) sentinelPointer(t *wireType, target unsafe.Pointer) bool {
	name := sentinels.nameOf(t.Box(target).(error))
	if name != "" {
		e.byte(refError)
		e.string(name)
	} else if refs := e.format.variablesOf(t, target); len(refs) > 0 {
		e.byte(refSentinel)
		e.placeSentinel(t, target, refs)
	}
	return name != ""
}

func (d *decoder) sentinelPointer(t *wireType) unsafe.Pointer {
	name := d.bytes()
	err := sentinels.named(name)
	if reflect.TypeOf(err) != t.Go {
		undecodable("the sentinel error %.200q as a %v; register the same error under that name on both sides", string(name), t.Go)
	}
	return layout.WordsOf(err).Data
}

// receivedErrors is the receiver's side of sentErrors.
type receivedErrors struct {
	records []receivedError
	depth   int
	weight  int // of the records read since it was last zeroed
}

type receivedError struct {
	err    error
	weight int
	boxed  bool // hashing it would read a value that the sender chose
}

func (d *decoder) heldError() error {
	record := d.errorRecord()
	if record.boxed && d.keyDepth > 0 {
		malformed("an error in a map key is not spelled out")
	}
	d.received.weight += record.weight
	return record.err
}

func (d *decoder) errorRecord() receivedError {
	r := &d.received
	if number := d.count(); number > len(r.records) {
		malformed("an error refers to none before it")
	} else if number > 0 {
		return r.records[number-1]
	}
	if r.depth++; r.depth > maxErrorDepth+1 {
		malformed("errors are nested too deeply")
	}
	d.spend(unsafe.Sizeof(receivedError{}) + standInSize)
	name := d.bytes()
	record := receivedError{err: sentinels.named(name), weight: 1}
	if len(name) == 0 && d.sameProgram && d.byte() != refNil {
		record.err = d.placedSentinel()
	}
	text := d.bytes()
	var causes []error
	for d.byte() != 0 {
		if cause := d.errorRecord(); record.weight+cause.weight <= maxErrorWeight {
			causes, record.weight = append(causes, cause.err), record.weight+cause.weight
		}
	}
	if d.byte() != 0 {
		data := d.take(int(binary.LittleEndian.Uint64(d.take(8))))
		if value, err := d.errorValue(data); err == nil && record.err == nil && value.weight <= maxErrorWeight {
			record = value
		}
	}
	if record.err == nil {
		record.err = standin.New(string(text), causes, nil)
	}
	r.depth--
	r.records = append(r.records, record)
	return record
}

func (d *decoder) errorValue(data []byte) (value receivedError, err error) {
	r := &d.received
	records, depth, weight := len(r.records), r.depth, r.weight
	inner := newDecoder(data, &Format{})
	inner.incoming, r.weight = d.incoming, 1
	defer func() {
		inner.release()
		r.records, r.depth, r.weight = r.records[:records], depth, weight
	}()
	defer catchDecodeFailure(&err)

	t := inner.typeName(inner.count())
	tag := t.tagIn(layout.ErrorType)
	inner.types = inner.types[:0]
	inner.pay(1, t.min, t.Size)
	held := inner.heap.New(&t.Type, 1)
	if inner.decode(t, held); t.Direct {
		held = layout.Load(held)
	}
	*(*layout.Interface)(unsafe.Pointer(&value.err)) = layout.Interface{Tag: tag, Data: held}
	value.weight, value.boxed = r.weight, !t.Direct
	return value, nil
}
