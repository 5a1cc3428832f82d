package deepcopy

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/cloister-go/cloister/internal/value/closure"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// A mark is what the sender has said about one func value.
type mark uint8

const (
	unmarked mark = iota
	used
	trusted
)

// marks maps the address of a descriptor to a markedFunc.
var marks sync.Map

type markedFunc struct {
	fn   weak.Pointer[byte] // tells the function from a later one at the same address
	mark mark
	kept unsafe.Pointer // instead of fn, if the function may not be on the heap
}

func markOf(fn unsafe.Pointer) mark {
	if entry, ok := marks.Load(uintptr(fn)); ok {
		if entry := entry.(markedFunc); entry.kept != nil || entry.fn.Value() != nil {
			return entry.mark
		}
	}
	return unmarked
}

// setMark marks fn for as long as it lives.
func setMark(fn unsafe.Pointer, m mark) {
	if markOf(fn) == m {
		return
	}
	if image.Err() != nil && uintptr(fn)-closure.Code(fn) < 1<<30 {
		// So near its code, it may be another module's constant, and the runtime
		// aborts when asked for a weak pointer to one.
		marks.Store(uintptr(fn), markedFunc{mark: m, kept: fn})
		return
	}
	address, entry := uintptr(fn), markedFunc{fn: weak.Make((*byte)(fn)), mark: m}
	marks.Store(address, entry)
	runtime.AddCleanup((*byte)(fn), func(address uintptr) { marks.CompareAndDelete(address, entry) }, address)
}

// Trust lets the func value fn cross as it is, and reports whether fn is a func at
// all. F may be an interface type that holds one.
func Trust[F any](fn F) bool { return markFunc(fn, trusted) }

// Use lets the func value fn cross with a deep copy of what it captures. It is
// otherwise like [Trust], and the later of the two decides.
func Use[F any](fn F) bool { return markFunc(fn, used) }

func markFunc(fn any, m mark) bool {
	if reflect.ValueOf(fn).Kind() != reflect.Func {
		return false
	}
	if d := layout.WordsOf(fn).Data; !isPlain(d) && !image.IsConstant(uintptr(d)) {
		setMark(d, m)
	}
	return true
}
