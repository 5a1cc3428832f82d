package taskctx

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// values is a context that never ends. It has the values of a chain of contexts without
// the chain, whose links would keep finished tasks and their results alive.
type values struct {
	base  context.Context
	pairs []pair // newest first, each key once
}

type pair struct{ key, value any }

// maxPairs bounds what is copied for each task that adds a value.
const maxPairs = 32

func (*values) Deadline() (deadline time.Time, ok bool) { return }
func (*values) Done() <-chan struct{}                   { return nil }
func (*values) Err() error                              { return nil }

func (v *values) Value(key any) any {
	if i := find(v.pairs, key); i >= 0 {
		return v.pairs[i].value
	}
	return v.base.Value(key)
}

func find(pairs []pair, key any) int {
	return slices.IndexFunc(pairs, func(p pair) bool { return p.key == key })
}

// withPairs returns the values of ctx, overridden by pairs.
func withPairs(ctx context.Context, pairs []pair) *values {
	old, flat := ctx.(*values)
	switch {
	case !flat || len(old.pairs) > maxPairs:
		return &values{ctx, pairs}
	case len(pairs) == 0:
		return old
	}
	for _, p := range old.pairs {
		if find(pairs, p.key) < 0 {
			pairs = append(pairs, p)
		}
	}
	return &values{old.base, pairs}
}

// A path describes the wrappers between a context and the nearest Context in it.
type path struct {
	values     *values
	cancelable bool // one of them can end it
	detached   bool // the end of the Context does not end it
}

// unwrap looks through the wrappers of package context. Any other is kept as it is, and
// taken to do all that a wrapper can.
func unwrap(ctx context.Context, above *Context) (p path) {
	var pairs []pair
	for at := ctx; at != context.Context(above); {
		w, known := wrappers()[reflect.TypeOf(at)]
		if !known {
			return path{&values{base: ctx}, p.cancelable || !p.detached, p.detached}
		}
		fields := addressable(at)
		at = w.parent.read(fields).(context.Context)
		switch {
		case w.detaches:
			p.detached = true
		case w.key == nil:
			p.cancelable = p.cancelable || !p.detached
		case find(pairs, w.key.read(fields)) < 0:
			pairs = append(pairs, pair{w.key.read(fields), w.value.read(fields)})
		}
	}
	p.values = withPairs(above.parent, pairs)
	return p
}

// A wrapper says where one type of package context keeps its parts.
type wrapper struct {
	parent, key, value field
	detaches           bool
}

// A field is the index of a struct field, for reflect.
type field []int

func addressable(ctx context.Context) reflect.Value {
	v := reflect.ValueOf(ctx)
	if v.Kind() == reflect.Pointer {
		return v.Elem()
	}
	dup := reflect.New(v.Type()).Elem()
	dup.Set(v)
	return dup
}

func (f field) read(fields reflect.Value) any {
	v := fields.FieldByIndex(f)
	return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem().Interface()
}

// locate returns the field of sample that holds part, or nil.
func locate(sample context.Context, part any) field {
	fields := addressable(sample)
	for _, f := range reflect.VisibleFields(fields.Type()) {
		if f.Type.Kind() == reflect.Interface && field(f.Index).read(fields) == part {
			return f.Index
		}
	}
	return nil
}

// wrappers learns the types from samples, so one that changes is merely unknown.
var wrappers = sync.OnceValue(func() map[reflect.Type]wrapper {
	parent, known := context.TODO(), map[reflect.Type]wrapper{}
	learn := func(sample context.Context, w wrapper) {
		if w.parent = locate(sample, parent); w.parent != nil {
			known[reflect.TypeOf(sample)] = w
		}
	}
	cancelable, cancel := context.WithCancel(parent)
	cancel()
	learn(cancelable, wrapper{})
	timed, cancel := context.WithTimeout(parent, 0)
	cancel()
	learn(timed, wrapper{})
	learn(context.WithoutCancel(parent), wrapper{detaches: true})
	valued := context.WithValue(parent, workKey{}, ownerKey{})
	if key, value := locate(valued, workKey{}), locate(valued, ownerKey{}); key != nil && value != nil {
		learn(valued, wrapper{key: key, value: value})
	}
	return known
})
