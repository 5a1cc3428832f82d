package transfer_test

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

func TestValuesArriveEqual(t *testing.T) {
	type padded struct {
		a byte
		b int64
		c bool
		s string
		d uint16
	}
	records := make([]map[string]any, 100)
	for i := range records {
		records[i] = map[string]any{"id": i, "tags": []string{"a", "b"}, "none": nil}
	}
	for _, v := range []any{
		nil, true, 0, math.MaxInt64, 1.5, 2i, "", strings.Repeat("x", 100_000), struct{}{},
		make([]int, 1000), records, [0]*int{}, [2][]int{{1}, nil}, new(struct{}), []struct{}{{}, {}},
		[]padded{{1, 2, true, "s", 3}, {4, 5, false, "t", 6}}, &padded{s: "p"}, [][2]string{{"a", "b"}},
		map[any]any{1: "a", "b": []any{2.5}, [2]int{1, 2}: map[int]int{3: 4}, struct{ k any }{5}: nil},
		map[[200]byte][40]*int{{1}: {new(7)}}, new(new(new(3))), []fmt.Stringer{time.Second, nil},
		[]int(nil), []int{}, map[string]int(nil), map[string]int{}, map[int8]any{}, (*int)(nil),
		struct{ a, b []*int }{nil, []*int{}}, (chan int)(nil), unsafe.Pointer(nil),
	} {
		assert.Equal(t, v, mustCopy(t, v))
	}
}

func TestNaNKeysSurvive(t *testing.T) {
	m := map[float64]*int{}
	m[math.NaN()], m[math.NaN()] = new(1), new(2)
	sum := 0
	for _, v := range mustCopy(t, m) {
		sum += *v
	}
	assert.Equal(t, 3, sum)
}

func TestUnexportedFieldsAreIndependent(t *testing.T) {
	type private struct {
		m map[string]int
		s []int
		p *int
	}
	src := private{map[string]int{"a": 1}, []int{1}, new(1)}
	out := mustCopy(t, src)
	src.m["a"], src.s[0], *src.p = 2, 2, 2
	assert.Equal(t, private{map[string]int{"a": 1}, []int{1}, new(1)}, out)
}

func TestRoundTripMakesAThirdObject(t *testing.T) {
	src := &Config{"a"}
	there := mustCopy(t, src)
	back := mustCopy(t, there)
	assert.NotSame(t, src, there)
	assert.NotSame(t, src, back)
	assert.NotSame(t, there, back)
}

func TestPointerToAFieldLandsInsideTheCopy(t *testing.T) {
	type counter struct{ Before, N int }
	s := &counter{1, 2}

	out := mustCopy(t, []any{s, &s.N, &s.Before})
	assert.Same(t, &out[0].(*counter).N, out[1])
	assert.Same(t, &out[0].(*counter).Before, out[2])

	out = mustCopy(t, []any{&s.N, s})
	assert.Same(t, &out[1].(*counter).N, out[0])
	assert.NotSame(t, &s.N, out[0])
}

func TestObjectUnderTwoTypeNamesStaysSingle(t *testing.T) {
	type alias Config
	type table map[string]int
	config, m := &Config{"a"}, map[string]int{}
	out := mustCopy(t, []any{config, (*alias)(config), m, table(m)})
	assert.Same(t, out[0], (*Config)(out[1].(*alias)))
	out[2].(map[string]int)["k"] = 1
	assert.Equal(t, table{"k": 1}, out[3])
	assert.Empty(t, m)
}

func TestPointerKeysAreTheCopiedObjects(t *testing.T) {
	type message struct {
		ByBox  map[any]int
		Config *Config
	}
	config := &Config{"a"}
	src := any(message{map[any]int{envelope{envelope{config, 1}, 2}: 7}, config})
	for range 100 { // deep enough for work to be queued
		out := mustCopy(t, src)
		for reflect.TypeOf(out).Kind() == reflect.Slice {
			out = out.([]any)[0]
		}
		m := out.(message)
		require.Equal(t, 7, m.ByBox[envelope{envelope{m.Config, 1}, 2}])
		src = []any{src}
	}
}

func TestSliceWindowLeavesTheRestAlone(t *testing.T) {
	backing := make([]any, 1000)
	backing[0], backing[2] = new(1), make(chan int)

	var wg sync.WaitGroup
	wg.Go(func() { backing[3] = "owned by another goroutine" })
	out := mustCopy(t, [][]any{backing[:2], backing[1:2], backing[:0]})
	wg.Wait()

	assert.Same(t, &out[0][1], &out[1][0])
	assert.Equal(t, []int{2, 1, 0}, []int{cap(out[0]), cap(out[1]), cap(out[2])})
	assert.NotNil(t, out[2])
}

func allocatedBy(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestManyWindowsOnOneArrayTakeLinearMemory(t *testing.T) {
	const n = 5000
	backing := make([]*int, n)
	var windows [][]*int
	for i := range backing {
		backing[i] = new(i)
		windows = append(windows, backing[n-1-i:], backing[:i+1])
	}
	var out [][]*int
	assert.Less(t, allocatedBy(func() { out = mustCopy(t, windows) }), uint64(2000*n))
	assert.Same(t, &out[0][0], &out[2*n-1][n-1])
	assert.Equal(t, n-1, *out[0][0])
}

func TestSharedBoxesAreCopiedOnce(t *testing.T) {
	config := &Config{"leaf"}
	v := any(config)
	for range 200 { // 2^200 routes
		v = envelope{v, v}
	}
	out := mustCopy(t, v)
	for range 200 {
		out = out.(envelope).right
	}
	assert.Equal(t, config, out)
	assert.NotSame(t, config, out)
}

func TestUnsafeViewsAreCopiedOrRefused(t *testing.T) {
	words := []uint64{1, 2, 3}
	view := unsafe.Slice((*byte)(unsafe.Pointer(&words[1])), 16)
	out := mustCopy(t, envelope{words[:2], view})
	assert.Equal(t, unsafe.Pointer(&out.Left.([]uint64)[1]), unsafe.Pointer(&out.right.([]byte)[0]))

	cells := make([]cell, 2)
	refusal := mustRefuse(t, envelope{&cells[1], unsafe.Slice((*byte)(unsafe.Pointer(&cells[0])), 32)})
	assert.Contains(t, refusal.Reason, "unsafe")
}

type link struct{ next *link }

func TestDepthNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const depth = 20_000
	for name, wrap := range map[string]func(any) any{
		"pointers": func(v any) any { return &v },
		"slices":   func(v any) any { return []any{v} },
		"objects":  func(v any) any { return map[string]any{"": v} },
		"maps":     func(v any) any { return map[bool]any{true: v} },
		"boxes":    func(v any) any { return struct{ V any }{v} },
	} {
		t.Run(name, func(t *testing.T) {
			leaf := new(1)
			v := any(leaf)
			for range depth {
				v = wrap(v)
			}
			v = mustCopy(t, v)
			for range depth {
				switch outer := v.(type) {
				case *any:
					v = *outer
				case []any:
					v = outer[0]
				case map[string]any:
					v = outer[""]
				case map[bool]any:
					v = outer[true]
				case struct{ V any }:
					v = outer.V
				}
			}
			assert.Equal(t, leaf, v)
			assert.NotSame(t, leaf, v)
		})
	}
}

func TestHugeListWorksAndPinsNothing(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(4 << 20))
	n := 10_000_000
	if raceEnabled || testing.Short() {
		n = 200_000
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC() // one cycle leaves pooled scratch memory in place
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()

	var head *link
	for range n {
		head = &link{head}
	}
	length := 0
	for l := mustCopy(t, head); l != nil; l = l.next {
		length++
	}
	assert.Equal(t, n, length)
	assert.Less(t, heap()-before, int64(3<<20))
}

func TestCopyKeepsNeitherSideAlive(t *testing.T) {
	src := &Config{"a"}
	out := mustCopy(t, map[int8]any{1: []any{src, fmt.Errorf("%w", &validationError{Fields: []string{"f"}})}})
	refs := []weak.Pointer[Config]{weak.Make(src), weak.Make(out[1].([]any)[0].(*Config))}
	runtime.GC()
	assert.Nil(t, refs[0].Value())
	assert.Nil(t, refs[1].Value())
}

func TestContainersThatHoldThemselves(t *testing.T) {
	m, s := map[string]any{}, make([]any, 1)
	m["self"], s[0] = m, s

	mOut := mustCopy(t, m)
	mOut["new"] = 1
	assert.Len(t, mOut["self"], 2)
	assert.Len(t, m, 1)

	sOut := mustCopy(t, s)
	assert.True(t, &sOut[0] == &sOut[0].([]any)[0] && &sOut[0] != &s[0])
}

func TestNewTypesFromManyGoroutines(t *testing.T) {
	type recursive struct {
		Kids map[string][]*recursive
		self *recursive
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for n := 1; n < 150; n++ { // enough types to grow the plan cache
				r := &recursive{}
				r.Kids, r.self = map[string][]*recursive{"": {r}}, r
				array := reflect.New(reflect.ArrayOf(n, reflect.TypeOf(r))).Elem()
				array.Index(n - 1).Set(reflect.ValueOf(r))

				out, err := transfer.Copy(array.Interface())
				if assert.NoError(t, err) {
					got := reflect.ValueOf(out).Index(n - 1).Interface().(*recursive)
					assert.True(t, got != r && got.self == got && got.Kids[""][0] == got)
				}
			}
			runtime.GC()
		})
	}
	wg.Wait()
}
