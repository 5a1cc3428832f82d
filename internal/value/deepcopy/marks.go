package deepcopy

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"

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
}

func markOf(fn unsafe.Pointer) mark {
	if entry, ok := marks.Load(uintptr(fn)); ok && entry.(markedFunc).fn.Value() != nil {
		return entry.(markedFunc).mark
	}
	return unmarked
}

// setMark marks fn, which is on the heap, for as long as it lives.
func setMark(fn unsafe.Pointer, m mark) {
	if markOf(fn) == m {
		return
	}
	address, entry := uintptr(fn), markedFunc{weak.Make((*byte)(fn)), m}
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
