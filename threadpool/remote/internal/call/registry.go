package call

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/wire"
)

// ErrNotRegistered is remote.ErrNotRegistered.
var ErrNotRegistered = errors.New("remote: the task is not registered")

// A registration is a function that peers may call by name.
type registration struct {
	*Function
	shape string // a hash of its parameter and result types
}

var (
	registering sync.Mutex
	byName      table[string, *registration]
	byFunc      table[uintptr, *registration] // by layout.FuncID
)

// Register gives a task's function a name. It fails if either is already taken.
func Register(name string, fn any) error {
	t := reflect.TypeOf(fn)
	hash := sha256.New()
	for _, part := range append(parameters(t), t.Out(0)) {
		fingerprint := wire.Know(part)
		hash.Write(fingerprint[:])
	}
	r := &registration{shape: string(hash.Sum(nil)[:16])}
	r.Function = newFunction(t, reflect.ValueOf(fn), transport.AppendString(transport.AppendString(nil, name), r.shape))

	registering.Lock()
	defer registering.Unlock()
	id := layout.FuncID(fn)
	switch sameName := byName.load()[name]; {
	case sameName != byFunc.load()[id]:
		return errors.New("that name or that function is already registered; give each function one name")
	case sameName == nil:
		byName.add(name, r)
		byFunc.add(id, r)
	}
	return nil
}

// registered returns the function that a peer asks for.
func registered(name, shape []byte) (*Function, error) {
	r := byName.load()[string(name)]
	if r == nil {
		return nil, fmt.Errorf("%w: the worker has no task %.200q; register it there too, before ServeIfWorker or Serve", ErrNotRegistered, name)
	}
	if r.shape != string(shape) {
		return nil, fmt.Errorf("%w: the worker's %q has different argument or result types; deploy the same version on both sides", ErrNotRegistered, name)
	}
	return r.Function, nil
}

// A table is a map that is read without a lock, and seldom added to.
type table[K comparable, V any] struct{ current atomic.Pointer[map[K]V] }

func (t *table[K, V]) load() map[K]V {
	if m := t.current.Load(); m != nil {
		return *m
	}
	return nil
}

func (t *table[K, V]) add(key K, value V) {
	for {
		old, next := t.current.Load(), map[K]V{}
		if old != nil {
			maps.Copy(next, *old)
		}
		if next[key] = value; t.current.CompareAndSwap(old, &next) {
			return
		}
	}
}
