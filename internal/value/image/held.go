package image

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Finder tells the pointers that package variables hold, such as sentinel
// errors, from those made for one use. The zero Finder is ready for use.
//
// Variables that are set while packages are initialised are in an index. To find
// one that is set later takes a search of all that were still nil, which costs
// microseconds. A Finder therefore gives up searching, but for an occasional
// try, once it has been asked about many pointers that no variable holds. Keep
// one for each source of pointers, so that a busy source does not affect others.
type Finder struct{ misses atomic.Int32 }

const (
	patience  = 1000 // misses for which a Finder searches every time
	retryOdds = 256  // after which it searches one time in so many
)

// Held reports whether p points into a package variable, or a package variable
// holds p now and was never seen to hold another pointer. A variable that is
// assigned again and again, such as a last error, is state and not a name.
func (f *Finder) Held(p unsafe.Pointer) bool {
	if IsVariable(p) {
		return true
	}
	if p == nil || firstModule() == nil {
		return false
	}
	x := currentIndex()
	if x.has(p) {
		return true
	}
	patient := f.misses.Load() < patience
	if !patient && x.complete && rand.N(retryOdds) != 0 {
		return false
	}
	if holds(x.unset, p) {
		return updateIndex().has(p)
	}
	if patient {
		f.misses.Add(1)
	}
	return false
}

// HeldEarly is a Held that is quick enough to ask of every pointer, since it never searches. It can
// miss a variable that was set after the packages had been initialised.
func HeldEarly(p unsafe.Pointer) bool {
	x := published.Load()
	if x == nil || !x.complete {
		if firstModule() == nil {
			return false
		}
		x = currentIndex()
	}
	if x.extent.Has(uintptr(p)) {
		return IsVariable(p)
	}
	return x.has(p)
}

// Holders returns the addresses of the words of package variables that held p when
// they were first seen to be set.
func Holders(p unsafe.Pointer) (words []uintptr) {
	if firstModule() != nil {
		for _, word := range currentIndex().set[uintptr(p)] {
			words = append(words, uintptr(word))
		}
	}
	return words
}

// VariableEquals reports whether package variables have, at addr, the size bytes at p.
//
//go:norace
//go:nocheckptr
func VariableEquals(addr uintptr, p unsafe.Pointer, size uintptr) bool {
	for i := range size {
		if at := Pointer(addr + i); !IsVariable(at) || *(*byte)(at) != *(*byte)(unsafe.Add(p, i)) {
			return false
		}
	}
	return true
}

// holds reports whether one of the words holds p.
func holds(words []unsafe.Pointer, p unsafe.Pointer) bool {
	for _, word := range words {
		if load(word) == uintptr(p) {
			return true
		}
	}
	return false
}

// An index sorts the pointer words of package variables by the first pointer
// that each was seen to hold. It keeps nothing alive, and is never written once
// it is published.
type index struct {
	set      map[uintptr][]unsafe.Pointer // leaves out pointers to constants
	unset    []unsafe.Pointer             // words that have only been seen nil
	last     *Module                      // the last module covered
	complete bool                         // every package had been initialised
	extent   Range                        // of the executable
	// filter has two bits for each key of set that is on the heap, and so spares most pointers a look there.
	filter [filterWords]uint64
}

const filterWords = 512

func filterMask(p uintptr) (word, mask uint64) {
	hash := uint64(p) * 0x9E3779B97F4A7C15
	return hash >> 48 % filterWords, 1<<(hash>>32%64) | 1<<(hash>>38%64)
}

// has reports whether a variable holds p, which is on the heap.
func (x *index) has(p unsafe.Pointer) bool {
	word, mask := filterMask(uintptr(p))
	return x.filter[word]&mask == mask && holds(x.set[uintptr(p)], p)
}

var (
	published atomic.Pointer[index]
	updating  sync.Mutex // held while the next index is built
)

func currentIndex() *index {
	x := published.Load()
	if x == nil || x.last.nextModule() != nil || !x.complete && initialized() {
		return updateIndex()
	}
	return x
}

func initialized() bool {
	for m := firstModule(); m != nil; m = m.nextModule() {
		if !m.record.initialized() {
			return false
		}
	}
	return true
}

// updateIndex publishes an index with the words that have been set, and the
// modules that have been loaded, since the last.
func updateIndex() *index {
	updating.Lock()
	defer updating.Unlock()
	m := firstModule()
	x := &index{set: map[uintptr][]unsafe.Pointer{}, complete: initialized(), extent: m.extent}
	if old := published.Load(); old != nil {
		x.set, x.filter, x.last, m = maps.Clone(old.set), old.filter, old.last, old.last.nextModule()
		for _, word := range old.unset {
			x.add(word)
		}
	}
	for ; m != nil; m = m.nextModule() {
		if !x.addModule(m) && !m.record.initialized() {
			x.complete = false
			break
		}
		x.last = m
	}
	published.Store(x)
	return x
}

// addModule adds the pointer words of m, and reports whether they are known yet.
func (x *index) addModule(m *Module) bool {
	const wordSize = unsafe.Sizeof(uintptr(0))
	masks := m.record.pointerMasks()
	if masks[0] == nil || masks[1] == nil {
		return false
	}
	for i, mask := range masks {
		section := m.variables[i]
		for n := range (section.End - section.Start) / wordSize {
			if *(*byte)(unsafe.Add(mask, n/8))>>(n%8)&1 != 0 {
				x.add(Pointer(section.Start + n*wordSize))
			}
		}
	}
	return true
}

func (x *index) add(word unsafe.Pointer) {
	switch p := load(word); {
	case p == 0:
		x.unset = append(x.unset, word)
	case !IsConstant(p):
		x.set[p] = append(slices.Clip(x.set[p]), word)
		if at, mask := filterMask(p); ModuleOf(p) == nil {
			x.filter[at] |= mask
		}
	}
}
