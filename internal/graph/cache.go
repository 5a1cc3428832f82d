package graph

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

var (
	// compileMu guards the registry, compiled, and all writes to the cache.
	compileMu sync.Mutex
	compiled  = map[reflect.Type]*plan{}
	planCount uint32

	// epoch counts changes to the rules. A plan from an earlier one is stale.
	epoch atomic.Uint32
	cache atomic.Pointer[planTable]
)

// A planTable maps the first word of an interface, which is a type descriptor
// or a method table, to the plan of that dynamic type. Readers take no lock:
// slots are only ever filled, and a table that is too full is replaced.
type planTable struct {
	slots []atomic.Pointer[planEntry] // open addressing; the length is a power of two
	used  int
}

type planEntry struct {
	tag  unsafe.Pointer
	plan *plan
}

// scatter spreads the bits of an address over the low half of the result.
func scatter(x uintptr) uintptr { return uintptr(uint64(x) * 0x9E3779B97F4A7C15 >> 32) }

func cached(tag unsafe.Pointer) *plan {
	table := cache.Load()
	if table == nil {
		return nil
	}
	for i := scatter(uintptr(tag)); ; i++ {
		entry := table.slots[i&uintptr(len(table.slots)-1)].Load()
		if entry == nil {
			return nil
		}
		if entry.tag == tag {
			return entry.plan
		}
	}
}

func (t *planTable) insert(entry *planEntry) {
	for i := scatter(uintptr(entry.tag)); ; i++ {
		if t.slots[i&uintptr(len(t.slots)-1)].CompareAndSwap(nil, entry) {
			t.used++
			return
		}
	}
}

// typeTag returns the first word of an empty interface that holds a t.
func typeTag(t reflect.Type) unsafe.Pointer { return (*ifaceWords)(unsafe.Pointer(&t)).data }

// planOf returns the plan of t.
func planOf(t reflect.Type) *plan {
	tag := typeTag(t)
	if p := cached(tag); p != nil {
		return p
	}
	return compileAndCache(tag, t)
}

// dynamicPlan returns the plan of the value in v, a non-nil interface whose
// static type is static.
func dynamicPlan(static reflect.Type, v ifaceWords) *plan {
	if p := cached(v.tag); p != nil {
		return p
	}
	held := v
	return compileAndCache(v.tag, reflect.NewAt(static, unsafe.Pointer(&held)).Elem().Elem().Type())
}

func compileAndCache(tag unsafe.Pointer, t reflect.Type) *plan {
	compileMu.Lock()
	defer compileMu.Unlock()
	if p := cached(tag); p != nil {
		return p
	}
	p := compile(t)
	table := cache.Load()
	if table == nil {
		table = &planTable{slots: make([]atomic.Pointer[planEntry], 256)}
	} else if table.used*4 >= len(table.slots) {
		old := table.slots
		table = &planTable{slots: make([]atomic.Pointer[planEntry], 2*len(old))}
		for i := range old {
			if entry := old[i].Load(); entry != nil {
				table.insert(entry)
			}
		}
	}
	table.insert(&planEntry{tag, p})
	cache.Store(table)
	return p
}

// changeRules runs change and discards every plan compiled before it.
func changeRules(change func()) {
	compileMu.Lock()
	defer compileMu.Unlock()
	change()
	clear(compiled)
	cache.Store(nil)
	epoch.Add(1)
}
