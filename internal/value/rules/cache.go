package rules

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Cache holds a plan, of type P, for each type that has been met since the
// rules last changed. Finding a plan that exists takes no lock.
type Cache[P any] struct {
	// New returns an empty plan for a type. Build fills one in, and may call Part.
	// Finish, if set, sees each new plan once all that it mentions are built.
	New    func(reflect.Type) *P
	Build  func(*P)
	Finish func(*P)

	table atomic.Pointer[planTable[P]]

	// Guarded by compileMu.
	plans map[reflect.Type]*P
	fresh []*P // the queue of the compilation in progress, so recursive types need no care
}

// A planTable maps the first word of an interface, which is a type descriptor
// or a method table, to the plan of that dynamic type. Slots are only ever
// filled, and a table that is too full is replaced.
type planTable[P any] struct {
	epoch uint32
	slots []atomic.Pointer[planEntry[P]] // open addressing; the length is a power of two
	used  int
}

type planEntry[P any] struct {
	tag  unsafe.Pointer
	plan *P
}

// Of returns the plan of t.
func (c *Cache[P]) Of(t reflect.Type) *P {
	tag := layout.Tag(t)
	if p := c.find(tag); p != nil {
		return p
	}
	return c.compile(tag, t)
}

// Held returns the plan of the value in v, a non-nil interface of type static.
func (c *Cache[P]) Held(static reflect.Type, v layout.Interface) *P {
	if p := c.find(v.Tag); p != nil {
		return p
	}
	return c.compile(v.Tag, v.Type(static))
}

// Part returns the plan of t, which may not be built yet. Only Build may call it.
func (c *Cache[P]) Part(t reflect.Type) *P {
	p := c.plans[t]
	if p == nil {
		p = c.New(t)
		c.plans[t], c.fresh = p, append(c.fresh, p)
	}
	return p
}

func (c *Cache[P]) find(tag unsafe.Pointer) *P {
	table := c.table.Load()
	if table == nil || table.epoch != epoch.Load() {
		return nil
	}
	for i := layout.Scatter(uintptr(tag)); ; i++ {
		entry := table.slots[i&uintptr(len(table.slots)-1)].Load()
		if entry == nil {
			return nil
		}
		if entry.tag == tag {
			return entry.plan
		}
	}
}

func (c *Cache[P]) compile(tag unsafe.Pointer, t reflect.Type) *P {
	compileMu.Lock()
	defer compileMu.Unlock()
	if p := c.find(tag); p != nil {
		return p
	}
	table := c.table.Load()
	if table == nil || table.epoch != epoch.Load() {
		table, c.plans = newPlanTable[P](256), map[reflect.Type]*P{}
	} else if table.used*4 >= len(table.slots) {
		old := table.slots
		table = newPlanTable[P](2 * len(old))
		for i := range old {
			if entry := old[i].Load(); entry != nil {
				table.insert(entry)
			}
		}
	}

	p := c.Part(t)
	for built := 0; built < len(c.fresh); {
		c.Build(c.fresh[built]) // may queue more
		built++
	}
	for _, fresh := range c.fresh {
		if c.Finish != nil {
			c.Finish(fresh)
		}
	}
	c.fresh = nil
	table.insert(&planEntry[P]{tag, p})
	c.table.Store(table)
	return p
}

func newPlanTable[P any](slots int) *planTable[P] {
	return &planTable[P]{epoch: epoch.Load(), slots: make([]atomic.Pointer[planEntry[P]], slots)}
}

func (t *planTable[P]) insert(entry *planEntry[P]) {
	for i := layout.Scatter(uintptr(entry.tag)); ; i++ {
		if t.slots[i&uintptr(len(t.slots)-1)].CompareAndSwap(nil, entry) {
			t.used++
			return
		}
	}
}
