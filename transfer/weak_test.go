package transfer_test

import (
	"maps"
	"os"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

func TestWeakPointersFollowTargetsInEitherOrder(t *testing.T) {
	type message struct {
		Before  []weak.Pointer[Config]
		Targets []*Config
		After   map[weak.Pointer[Config]]int
	}
	src := message{After: map[weak.Pointer[Config]]int{}}
	for i := range 50 {
		c := &Config{}
		src.Before, src.Targets = append(src.Before, weak.Make(c)), append(src.Targets, c)
		src.After[weak.Make(c)] = i
	}
	out := mustCopy(t, src)
	for i, target := range out.Targets {
		assert.Same(t, target, out.Before[i].Value())
		assert.True(t, out.Before[i] == weak.Make(target), "one weak pointer for each target")
		assert.Equal(t, i, out.After[out.Before[i]])
	}
}

func TestWeakPointerWithoutItsTargetArrivesDead(t *testing.T) {
	alive := &shipmentLine{os.Stdin} // never visited, so not refused
	assert.Nil(t, mustCopy(t, weak.Make(alive)).Value())
	runtime.KeepAlive(alive)

	dead := weak.Make(&Config{})
	collectUntil(t, func() bool { return dead.Value() == nil })
	assert.Nil(t, mustCopy(t, dead).Value())
}

func TestWeakPointerNeedsItsWholeTarget(t *testing.T) {
	c := &cell{N: 1}
	out := mustCopy(t, envelope{weak.Make(c), &c.N})
	assert.Nil(t, out.Left.(weak.Pointer[cell]).Value())

	out = mustCopy(t, envelope{weak.Make(&c.N), c})
	assert.Same(t, &out.right.(*cell).N, out.Left.(weak.Pointer[int]).Value())
}

func TestWeakPointerToItsOwnHolderStaysWeak(t *testing.T) {
	v := &vertex{}
	v.Weak = weak.Make(v)
	out := mustCopy(t, v)
	ref := out.Weak
	require.True(t, ref.Value() == out)
	collectUntil(t, func() bool { return ref.Value() == nil })
	runtime.KeepAlive(v)
}

type notes = transfer.WeakMap[Config, any]

type annotated struct {
	Notes *notes
	Keys  []*Config
}

func TestWeakMapOperations(t *testing.T) {
	m, a, b := transfer.NewWeakMap[Config, int](), &Config{}, &Config{}
	m.Set(a, 1)
	m.Set(b, 2)
	m.Set(a, 3)
	assert.Equal(t, map[*Config]int{a: 3, b: 2}, maps.Collect(m.All()))

	m.Delete(b)
	m.Delete(b)
	m.Delete(nil)
	_, ok := m.Get(b)
	assert.False(t, ok)
	assert.Equal(t, 1, m.Len())
	for key := range m.All() {
		m.Delete(key)
	}
	assert.Zero(t, m.Len())
	runtime.KeepAlive(a)

	assert.Panics(t, func() { m.Set(nil, 1) })
	assert.PanicsWithValue(t, "transfer: WeakMap is nil or zero; make it with NewWeakMap", func() { new(notes).Len() })
}

func TestWeakMapReleasesTheValuesOfDeadKeys(t *testing.T) {
	m, key, value := transfer.NewWeakMap[Config, any](), &Config{}, &Config{}
	m.Set(key, value)
	out := mustCopy(t, annotated{m, []*Config{key}})
	valueCopy, _ := out.Notes.Get(out.Keys[0])
	refs, mCopy := []weak.Pointer[Config]{weak.Make(value), weak.Make(valueCopy.(*Config))}, out.Notes

	collectUntil(t, func() bool { return refs[0].Value() == nil && refs[1].Value() == nil })
	assert.Zero(t, m.Len()+mCopy.Len())
}

func TestLiveKeyDoesNotKeepAWeakMapAlive(t *testing.T) {
	m, key := transfer.NewWeakMap[Config, any](), &Config{}
	m.Set(key, m)
	ref := weak.Make(m)
	collectUntil(t, func() bool { return ref.Value() == nil })
	runtime.KeepAlive(key)
}

func TestWeakMapKeepsOnlyEntriesWhoseKeysTravel(t *testing.T) {
	m, sent, left := transfer.NewWeakMap[Config, any](), &Config{}, &Config{}
	assert.Zero(t, mustCopy(t, m).Len())

	m.Set(sent, sent)
	m.Set(left, os.Stdin) // dropped, so not refused
	assert.Zero(t, mustCopy(t, m).Len(), "a value does not bring its own key along")

	out := mustCopy(t, annotated{m, []*Config{sent}})
	assert.Equal(t, 1, out.Notes.Len())
	value, _ := out.Notes.Get(out.Keys[0])
	assert.Same(t, out.Keys[0], value)

	assert.Equal(t, "annotated.Notes", mustRefuse(t, annotated{m, []*Config{left}}).Path)
}

func TestWeakMapKeyInsideAnotherObject(t *testing.T) {
	configs := make([]Config, 3)
	m := transfer.NewWeakMap[Config, any]()
	m.Set(&configs[1], "middle")
	out := mustCopy(t, envelope{m, [][]Config{configs, configs[1:2]}})
	value, _ := out.Left.(*notes).Get(&out.right.([][]Config)[0][1])
	assert.Equal(t, "middle", value)
}

func TestWeakMapValuesBringFurtherKeys(t *testing.T) {
	const n = 2000
	m, keys := transfer.NewWeakMap[Config, any](), make([]*Config, n+1)
	for i := range keys {
		keys[i] = &Config{}
	}
	for i := range n {
		m.Set(keys[i], keys[i+1])
	}
	out := mustCopy(t, annotated{m, keys[n/2 : n/2+1]})
	assert.Equal(t, n/2, out.Notes.Len())
	runtime.KeepAlive(out)
	runtime.KeepAlive(keys)
}

func TestNestedWeakMaps(t *testing.T) {
	outer, inner := transfer.NewWeakMap[Config, any](), transfer.NewWeakMap[Config, any]()
	keys := []*Config{{"inner"}, {"self"}, {"weak"}}
	outer.Set(keys[0], inner)
	outer.Set(keys[1], outer)
	inner.Set(keys[2], weak.Make(keys[0]))

	out := mustCopy(t, annotated{outer, keys})
	self, _ := out.Notes.Get(out.Keys[1])
	assert.Same(t, out.Notes, self)
	nested, _ := out.Notes.Get(out.Keys[0])
	assert.NotSame(t, inner, nested)
	ref, _ := nested.(*notes).Get(out.Keys[2])
	assert.Same(t, out.Keys[0], ref.(weak.Pointer[Config]).Value())
}

func TestWeakMapIsSafeForConcurrentUse(t *testing.T) {
	m, key := transfer.NewWeakMap[Config, any](), &Config{}
	m.Set(key, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 300 {
			m.Set(&Config{}, i)
		}
		runtime.GC()
	})
	for range 30 {
		out := mustCopy(t, annotated{m, []*Config{key}})
		assert.Equal(t, map[*Config]any{out.Keys[0]: 1}, maps.Collect(out.Notes.All()))
	}
	wg.Wait()
}
