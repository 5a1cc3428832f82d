package transfer

import (
	"iter"
	"runtime"
	"sync"
	"weak"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// A WeakMap maps objects, by identity, to values, without keeping the objects
// alive. An entry is released some time after its key has been collected. A
// value that refers to its own key keeps that key alive as long as the map.
//
// The copy of a WeakMap holds the entries whose keys are strongly reachable in
// the same transfer, under the copies of those keys.
//
// A WeakMap is safe for concurrent use. Make one with [NewWeakMap].
type WeakMap[K, V any] struct{ table *weakTable[K, V] }

type weakTable[K, V any] struct {
	*keyWatch[K]
	values map[weak.Pointer[K]]V
}

// A keyWatch holds the cleanups registered on a table's keys. It refers to no
// value, so it can outlive the table and cancel them.
type keyWatch[K any] struct {
	mu       sync.Mutex // guards cleanups and the table's values
	cleanups map[weak.Pointer[K]]runtime.Cleanup
}

// NewWeakMap returns an empty WeakMap.
func NewWeakMap[K, V any]() *WeakMap[K, V] {
	watch := &keyWatch[K]{cleanups: map[weak.Pointer[K]]runtime.Cleanup{}}
	table := &weakTable[K, V]{watch, map[weak.Pointer[K]]V{}}
	runtime.AddCleanup(table, (*keyWatch[K]).stop, watch)
	return &WeakMap[K, V]{table}
}

// Set stores value under key. It panics if key is nil.
func (m *WeakMap[K, V]) Set(key *K, value V) {
	if key == nil {
		panic("transfer: WeakMap.Set with a nil key; pass a pointer to an object")
	}
	t, ref := m.lock(), weak.Make(key)
	defer t.mu.Unlock()
	if _, ok := t.values[ref]; !ok {
		table := weak.Make(t)
		t.cleanups[ref] = runtime.AddCleanup(key, func(ref weak.Pointer[K]) {
			if t := table.Value(); t != nil {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.remove(ref)
			}
		}, ref)
	}
	t.values[ref] = value
}

// Get returns the value stored under key, and whether there is one.
func (m *WeakMap[K, V]) Get(key *K) (V, bool) {
	t := m.lock()
	defer t.mu.Unlock()
	value, ok := t.values[weak.Make(key)]
	runtime.KeepAlive(key)
	return value, ok
}

// Delete removes the entry for key, if there is one.
func (m *WeakMap[K, V]) Delete(key *K) {
	t := m.lock()
	defer t.mu.Unlock()
	t.remove(weak.Make(key))
	runtime.KeepAlive(key)
}

// Len returns the number of entries whose keys are alive. It looks at each one.
func (m *WeakMap[K, V]) Len() int {
	t, n := m.lock(), 0
	defer t.mu.Unlock()
	for ref := range t.values {
		if ref.Value() != nil {
			n++
		}
	}
	return n
}

// All iterates, in no particular order, over the entries whose keys are alive
// when the loop starts. The loop may change the map.
func (m *WeakMap[K, V]) All() iter.Seq2[*K, V] {
	return func(yield func(*K, V) bool) {
		for key, value := range m.snapshot() {
			if !yield(key, value) {
				return
			}
		}
	}
}

// TransferCopy is how transfers copy a WeakMap; see [Scope]. Do not call it.
func (m *WeakMap[K, V]) TransferCopy(dst *WeakMap[K, V], s *Scope) error {
	if m.table == nil {
		return nil
	}
	out := NewWeakMap[K, V]()
	*dst = *out
	for key, value := range m.All() {
		deepcopy.WhenReached(s.inner(), key, func(s *deepcopy.Scope, key *K) error {
			value, err := deepcopy.CopyIn(s, value)
			if err == nil {
				out.Set(key, value)
			}
			return err
		})
	}
	return nil
}

func (m *WeakMap[K, V]) snapshot() map[*K]V {
	t := m.lock()
	defer t.mu.Unlock()
	live := make(map[*K]V, len(t.values))
	for ref, value := range t.values {
		if key := ref.Value(); key != nil {
			live[key] = value
		}
	}
	return live
}

func (m *WeakMap[K, V]) lock() *weakTable[K, V] {
	if m == nil || m.table == nil {
		panic("transfer: WeakMap is nil or zero; make it with NewWeakMap")
	}
	m.table.mu.Lock()
	return m.table
}

func (t *weakTable[K, V]) remove(ref weak.Pointer[K]) {
	t.cleanups[ref].Stop()
	delete(t.cleanups, ref)
	delete(t.values, ref)
}

func (w *keyWatch[K]) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ref, cleanup := range w.cleanups {
		if key := ref.Value(); key != nil {
			cleanup.Stop()
			runtime.KeepAlive(key)
		}
	}
}
