package wire

import (
	"bytes"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"unique"
	"unsafe"
	"weak"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// The codecs of library types. They are set by init, because their functions
// lead back to the compiler that reads them.
var (
	resetCodec, binaryCodec, timeCodec, locationCodec, logValueCodec, weakCodec *wireCodec
	atomicScalarCodec, atomicPointerCodec, atomicValueCodec, syncMapCodec       *wireCodec
	reflectTypeCodec, funcCodec                                                 *wireCodec

	uniqueCodecs = map[reflect.Type]*wireCodec{} // by the type of the handle's value
)

func init() {
	resetCodec = &wireCodec{
		put: func(e *encoder, _ *wireType, _ unsafe.Pointer) { e.byte(0) },
		get: func(d *decoder, _ *wireType, _ unsafe.Pointer) { d.byte() },
	}
	funcCodec = &wireCodec{put: putFunc, get: getFunc}
	binaryCodec = &wireCodec{put: putBinary, get: getBinary}
	timeCodec = &wireCodec{put: putTime, get: getTime}
	locationCodec = &wireCodec{put: putLocation, get: getLocation}
	logValueCodec = &wireCodec{put: putLogValue, get: getLogValue, nests: true}
	reflectTypeCodec = &wireCodec{put: putReflectType, get: getReflectType}
	weakCodec = &wireCodec{put: putWeak, get: getWeak}
	atomicScalarCodec = &wireCodec{put: putAtomicScalar, get: getAtomicScalar}
	atomicPointerCodec = &wireCodec{put: putAtomicPointer, get: getAtomicPointer}
	atomicValueCodec = &wireCodec{put: putAtomicValue, get: getAtomicValue, nests: true}
	syncMapCodec = &wireCodec{put: putSyncMap, get: getSyncMap, nests: true}

	addUniqueCodec[string]()
	addUniqueCodec[int]()
	addUniqueCodec[int8]()
	addUniqueCodec[int16]()
	addUniqueCodec[int32]()
	addUniqueCodec[int64]()
	addUniqueCodec[uint]()
	addUniqueCodec[uint8]()
	addUniqueCodec[uint16]()
	addUniqueCodec[uint32]()
	addUniqueCodec[uint64]()
}

func putBinary(e *encoder, t *wireType, src unsafe.Pointer) {
	data, err := marshal(reflect.NewAt(t.Go, src).Interface().(binaryValue))
	if err != nil {
		e.Fail(&rules.Refusal{Type: t.Go, Reason: "its MarshalBinary method failed", Err: err})
	} else if e.count(len(data)); e.expect(len(data)) {
		e.buf = append(e.buf, data...)
	}
}

func marshal(v binaryValue) (data []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return v.MarshalBinary()
}

func getBinary(d *decoder, t *wireType, dst unsafe.Pointer) {
	if err := reflect.NewAt(t.Go, dst).Interface().(binaryValue).UnmarshalBinary(bytes.Clone(d.bytes())); err != nil {
		undecodable("a %v: its UnmarshalBinary method failed: %w", t.Go, err)
	}
}

func putReflectType(e *encoder, t *wireType, src unsafe.Pointer) {
	if layout.Load(src) == nil {
		e.byte(heldNil)
		return
	}
	e.typeName(plans.Of(t.Box(layout.Load(src)).(reflect.Type)))
}

func getReflectType(d *decoder, _ *wireType, dst unsafe.Pointer) {
	if code := d.count(); code != heldNil {
		layout.Store(dst, layout.Tag(d.typeName(code).Go))
	}
}

func putLogValue(e *encoder, _ *wireType, src unsafe.Pointer) { e.any((*slog.Value)(src).Any()) }

func getLogValue(d *decoder, _ *wireType, dst unsafe.Pointer) {
	held := d.any()
	attrs, isGroup := held.([]slog.Attr)
	if !isGroup {
		*(*slog.Value)(dst) = slog.AnyValue(held)
		return
	}
	// GroupValue would read, and might copy, attributes that many groups share.
	*(*slog.Value)(dst) = slog.GroupValue()
	words := (*layout.LogValue)(dst)
	words.Number, words.Held.Data = uint64(len(attrs)), unsafe.Pointer(unsafe.SliceData(attrs))
}

func putAtomicScalar(e *encoder, t *wireType, src unsafe.Pointer) {
	if t.Size == 4 {
		e.int(int64(atomic.LoadInt32((*int32)(src))))
	} else {
		e.int(atomic.LoadInt64((*int64)(src)))
	}
}

func getAtomicScalar(d *decoder, t *wireType, dst unsafe.Pointer) {
	if t.Size == 4 {
		*(*int32)(dst) = int32(d.int())
	} else {
		*(*int64)(dst) = d.int()
	}
}

func putAtomicPointer(e *encoder, t *wireType, src unsafe.Pointer) {
	e.word(t.elem, atomic.LoadPointer((*unsafe.Pointer)(src)))
}

func getAtomicPointer(d *decoder, t *wireType, dst unsafe.Pointer) { layout.Store(dst, d.word(t.elem)) }

func putAtomicValue(e *encoder, _ *wireType, src unsafe.Pointer) { e.any((*atomic.Value)(src).Load()) }

func getAtomicValue(d *decoder, _ *wireType, dst unsafe.Pointer) {
	if v := d.any(); v != nil {
		(*atomic.Value)(dst).Store(v)
	}
}

// A sync.Map may change while it is read, so each entry says that it follows.
func putSyncMap(e *encoder, _ *wireType, src unsafe.Pointer) {
	at := e.At
	for key, value := range (*sync.Map)(src).Range {
		e.byte(1)
		e.At = at.Key()
		e.keyDepth++
		e.any(key)
		e.keyDepth--
		e.At = at.Entry(reflect.ValueOf(key))
		if e.any(value); e.stopped() {
			break
		}
	}
	e.At = at
	e.byte(0)
}

func getSyncMap(d *decoder, _ *wireType, dst unsafe.Pointer) {
	const entrySize = 128 // roughly, with its share of the tree
	for d.byte() != 0 {
		d.spend(entrySize)
		d.keyDepth++
		key := d.any()
		d.keyDepth--
		(*sync.Map)(dst).Store(key, d.any())
	}
}

// putWeak writes nil until a pass has shown that the target travels.
func putWeak(e *encoder, t *wireType, src unsafe.Pointer) {
	target := unsafe.Pointer((*weak.Pointer[byte])(src).Value())
	if target != nil && !e.Travels(walk.Target{Data: target, Size: t.elem.Go.Elem().Size()}) {
		target = nil
	}
	e.word(t.elem, target)
}

// maxInteriorWeak bounds the weak pointers that point inside larger objects.
// The runtime takes quadratic time to make many into one.
const maxInteriorWeak = 1 << 14

func getWeak(d *decoder, t *wireType, dst unsafe.Pointer) {
	before := d.interior
	*(*weak.Pointer[byte])(dst) = weak.Make((*byte)(d.word(t.elem)))
	if d.interior != before {
		if d.interiorWeak++; d.interiorWeak > maxInteriorWeak {
			undecodable("more than %d weak pointers to fields and elements; allocate their targets one by one", maxInteriorWeak)
		}
	}
}

// uniqueCodecOf returns the codec of a unique.Handle and the type of its value.
// Only generic code can make a handle, so the value types are a fixed list.
func uniqueCodecOf(t reflect.Type) (*wireCodec, reflect.Type) {
	if value := t.Field(0).Type.Elem(); uniqueCodecs[value] != nil && !rules.Reflect(value).Shared() {
		return uniqueCodecs[value], value
	}
	return zeroOnly(&unknownUnique), nil
}

func addUniqueCodec[T comparable]() {
	uniqueCodecs[reflect.TypeFor[T]()] = &wireCodec{
		put: func(e *encoder, t *wireType, src unsafe.Pointer) {
			if layout.Load(src) == nil {
				e.byte(refNil)
				return
			}
			value := (*unique.Handle[T])(src).Value()
			e.byte(refNew)
			e.flat(t.elem.ops, unsafe.Pointer(&value))
		},
		get: func(d *decoder, t *wireType, dst unsafe.Pointer) {
			if d.byte() != refNil {
				var value T
				d.flat(t.elem.ops, unsafe.Pointer(&value))
				*(*unique.Handle[T])(dst) = unique.Make(value)
			}
		},
	}
}
