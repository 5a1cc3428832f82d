package deepcopy

import (
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// The bytes of a string are copied, because some libraries make strings over
// buffers that they go on to reuse. The program's constants are exempt.

const (
	// Short strings share allocations of at most this size, which is all that one
	// of them can keep alive.
	textChunk = 2 << 10
	// From this length a string has an identity, so that many references to it, or
	// to parts of it, cost one copy.
	longString = 256
	// maxLoneStrings is how many strings a value can hold and need no walker.
	maxLoneStrings = 16
)

// constants is set before the first plan exists.
var (
	constants     image.Range
	findConstants = sync.OnceFunc(func() { constants = image.Constants() })
)

func needsCopy(s string) bool { return len(s) > 0 && !constants.HasString(s) }

// textSize returns how many bytes of strings have to be copied for the value at v,
// whose plan is lone.
func (p *plan) textSize(v unsafe.Pointer) (size int) {
	for _, offset := range p.strings {
		if s := *(*string)(unsafe.Add(v, offset)); needsCopy(s) {
			size += len(s)
		}
	}
	return size
}

// copyLoneStrings replaces the strings of the value at v, whose plan is lone, by
// copies in one allocation. It returns false if they are too large for that.
func (p *plan) copyLoneStrings(v unsafe.Pointer) bool {
	size := p.textSize(v)
	if size > textChunk && len(p.strings) > 1 {
		return false
	}
	var text strings.Builder
	text.Grow(size)
	for _, offset := range p.strings {
		if s := (*string)(unsafe.Add(v, offset)); needsCopy(*s) {
			text.WriteString(*s)
			*s = text.String()[text.Len()-len(*s):]
		} else if *s == "" {
			*s = "" // it may still point into the sender's buffer
		}
	}
	return true
}

// A textArena holds the strings of one transfer, and in a tree pass its other small
// pointer-free data.
type textArena struct {
	chunk []byte
	used  int // of chunk
	total int // bytes of short strings in earlier chunks
	hint  int // what the last transfer of this type needed

	// long tracks the long strings. They are kept apart from other memory, so that
	// the copy of a string never shares bytes with the copy of a slice.
	long    walk.State
	hasLong bool
}

var byteLayout = layout.Describe(reflect.TypeFor[byte]())

// copyString returns the copy of an ordinary string.
func (w *walker) copyString(s string) string {
	if w.recopy {
		return s
	}
	return w.copyText(s)
}

// copyText returns the copy of s, even in Recopy.
func (w *walker) copyText(s string) string {
	if len(s) == 0 {
		return ""
	}
	if constants.HasString(s) {
		return s
	}
	a := &w.text
	if len(s) >= longString {
		w.batch.spend(uintptr(len(s)))
		return a.copyLong(s)
	}
	if len(s) > len(a.chunk)-a.used {
		w.growText(len(s))
	}
	to := a.chunk[a.used:]
	a.used += copy(to, s)
	return unsafe.String(unsafe.SliceData(to), len(s))
}

// copyData copies a little pointer-free memory into the arena, aligned as strictly
// as any type of that size requires.
func (w *walker) copyData(src unsafe.Pointer, size uintptr) unsafe.Pointer {
	a, align := &w.text, int(min(size&-size, layout.WordSize))
	if a.used = (a.used + align - 1) &^ (align - 1); int(size) > len(a.chunk)-a.used {
		w.growText(int(size))
	}
	dst := unsafe.Pointer(&a.chunk[a.used])
	a.used += int(size)
	layout.CopyBytes(dst, src, size)
	return dst
}

func (w *walker) growText(need int) {
	a := &w.text
	a.total += a.used
	size := a.hint - a.total
	if size < need {
		size = max(need, a.total, 32)
	}
	a.chunk, a.used = make([]byte, (min(size, textChunk)+7)&^7), 0 // a multiple of 8 is aligned to 8
	w.batch.spend(uintptr(len(a.chunk)))
}

func (a *textArena) copyLong(s string) string {
	a.hasLong = true
	src, n := unsafe.Pointer(unsafe.StringData(s)), len(s)
	lo, hi := uintptr(src), uintptr(src)+uintptr(n)
	var dst unsafe.Pointer
	if b := a.long.Block(lo, hi); b != nil {
		if b.Dst == nil {
			b.Dst = layout.CloneBytes(b.Src, uintptr(b.N))
			a.long.Regions.Add(&byteLayout, b.Src, b.Dst, b.N)
		}
		dst = unsafe.Add(b.Dst, lo-uintptr(b.Src))
	} else if a.long.Seen.Claim(lo, hi) {
		dst = layout.CloneBytes(src, uintptr(n))
		a.long.Regions.Add(&byteLayout, src, dst, n)
	} else if known := a.long.Regions.Find(&byteLayout, src, n); known != nil {
		dst = known.Dst
	} else {
		dst = src // good enough for this pass, which is void
		a.long.Explore(&byteLayout, src, dst, n, nil)
	}
	return unsafe.String((*byte)(dst), n)
}

func (a *textArena) endPass() {
	a.chunk, a.used, a.total = nil, 0, 0
	if a.hasLong {
		if a.long.Overlap || len(a.long.Blocks) > 0 {
			a.long.MergeOverlaps()
		}
		a.long.EndPass()
	}
}

// forget drops what earlier passes have learned.
func (a *textArena) forget() {
	if a.hasLong {
		a.long.EndPass()
		a.long.Forget()
		a.hasLong = false
	}
}
