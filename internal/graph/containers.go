package graph

import (
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// This file copies the standard containers whose contents can be read only
// through their methods.

func (w *walker) fillAtomicValue(dst, src unsafe.Pointer) {
	if v := (*atomic.Value)(src).Load(); v != nil {
		(*atomic.Value)(dst).Store(w.copyAny(v))
	}
}

func (w *walker) fillSyncMap(dst, src unsafe.Pointer) {
	at, inKey := w.at, w.inKey
	for key, value := range (*sync.Map)(src).Range {
		w.at, w.inKey = at.then(keySelector), true
		keyCopy := w.copyAny(key)
		w.at, w.inKey = at.entry(reflect.ValueOf(key)), inKey
		valueCopy := w.copyAny(value)
		if w.err != nil {
			break
		}
		(*sync.Map)(dst).Store(keyCopy, valueCopy)
	}
	w.at = at
}

var logAttrType = reflect.TypeFor[slog.Attr]()

// logValueWords is the layout of a slog.Value. Its constructors look inside
// their arguments, which may still be queued, so copies are assembled directly.
type logValueWords struct {
	number uint64
	held   ifaceWords
}

var _ [unsafe.Sizeof(slog.Value{})]byte = [unsafe.Sizeof(logValueWords{})]byte{}

func (w *walker) fillLogValue(attr *plan, dst, src unsafe.Pointer) {
	words := *(*logValueWords)(src)
	switch v := (*slog.Value)(src); v.Kind() {
	case slog.KindGroup:
		if words.held.data != nil {
			words.held.data = w.reference(attr, words.held.data, len(v.Group()))
		}
	case slog.KindAny, slog.KindLogValuer:
		words.held = w.copyInterface(anyType, words.held)
	default: // a number, a string or a time
	}
	*(*logValueWords)(dst) = words
}
