package deepcopy

import (
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// This file copies the standard containers whose contents can be read only
// through their methods.

func (w *walker) fillAtomicValue(dst, src unsafe.Pointer) {
	if v := (*atomic.Value)(src).Load(); v != nil {
		(*atomic.Value)(dst).Store(w.copyAny(v))
	}
}

func (w *walker) fillSyncMap(dst, src unsafe.Pointer) {
	at, inKey := w.At, w.inKey
	for key, value := range (*sync.Map)(src).Range {
		w.At, w.inKey = at.Key(), true
		keyCopy := w.copyAny(key)
		w.At, w.inKey = at.Entry(reflect.ValueOf(key)), inKey
		valueCopy := w.copyAny(value)
		if w.Err != nil {
			break
		}
		(*sync.Map)(dst).Store(keyCopy, valueCopy)
	}
	w.At = at
}

var logAttrType = reflect.TypeFor[slog.Attr]()

func (w *walker) fillLogValue(attr *plan, dst, src unsafe.Pointer) {
	words := *(*layout.LogValue)(src)
	switch v := (*slog.Value)(src); v.Kind() {
	case slog.KindGroup:
		if words.Held.Data != nil {
			words.Held.Data = w.reference(attr, words.Held.Data, len(v.Group()))
		}
	case slog.KindString:
		words.Held.Data = unsafe.Pointer(unsafe.StringData(w.copyString(v.String())))
	case slog.KindAny, slog.KindLogValuer:
		words.Held = w.copyInterface(layout.AnyType, words.Held)
	default: // a number or a time
	}
	*(*layout.LogValue)(dst) = words
}
