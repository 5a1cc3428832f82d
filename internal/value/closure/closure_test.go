package closure

import (
	"bytes"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var escaped func()

// captured describes the captures of fn. A question mark follows a hidden type.
func captured(t *testing.T, fn func()) string {
	t.Helper()
	escaped = fn
	d := Descriptor(fn)
	layout, err := Layout(Code(d))
	require.NoError(t, err)
	var names []string
	for _, c := range Captures(layout, Dictionary(d, DictionaryOffset(layout))) {
		if names = append(names, c.String()); c.Hidden {
			names[len(names)-1] += "?"
		}
	}
	return strings.Join(names, ", ")
}

//go:noinline
func use(...any) {}

//go:noinline
func opaque[T any](v T) T { return v }

func TestLiterals(t *testing.T) {
	n, s, m := opaque(1), opaque("s"), opaque(map[string]int{})
	assert.Equal(t, "int, string, map[string]int", captured(t, func() { use(n, s, m) }))

	count := 0
	assert.Equal(t, "*int", captured(t, func() { count++ }))

	small, large := opaque([128]byte{}), opaque([129]byte{})
	assert.Equal(t, "[128]uint8, *[129]uint8", captured(t, func() { use(small, large) }))

	for i := range 1 {
		assert.Equal(t, "int", captured(t, func() { use(i) }))
	}

	lookalike := opaque(new([2]uintptr))
	assert.Equal(t, "*[2]uintptr", captured(t, func() { use(lookalike) }))
}

type resetter interface{ Reset() }

func TestMethodValues(t *testing.T) {
	assert.Equal(t, "*bytes.Buffer", captured(t, new(bytes.Buffer).Reset))
	assert.Equal(t, "closure.resetter", captured(t, opaque[resetter](new(bytes.Buffer)).Reset))
}

//go:noinline
func call(fn func()) { fn() }

// heapThenStack returns the code of a closure that stays on the stack, and is
// made just after one that does not.
//
//go:noinline
func heapThenStack(n int, s string) uintptr {
	escaped = func() { use(n) }
	onStack := func() { use(len(s)) }
	call(onStack)
	return Code(Descriptor(onStack))
}

func TestAClosureOnTheStackDoesNotTakeItsNeighboursType(t *testing.T) {
	_, err := Layout(heapThenStack(1, "s"))
	assert.ErrorContains(t, err, "not recognised")
}

func TestWhatIsNoClosureIsRefused(t *testing.T) {
	made := reflect.MakeFunc(reflect.TypeFor[func()](), func([]reflect.Value) []reflect.Value { return nil })
	for _, fn := range []reflect.Value{made, reflect.ValueOf(new(bytes.Buffer)).MethodByName("Reset")} {
		_, err := Layout(Code(Descriptor(fn.Interface().(func()))))
		assert.ErrorContains(t, err, "made by package reflect")
	}
	_, err := Layout(8)
	assert.ErrorContains(t, err, "not part of the program")
}

func TestOtherToolchainsAreRefused(t *testing.T) {
	assert.NoError(t, checkToolchain("go1.26.8 X:jsonv2", "amd64"))
	assert.NoError(t, checkToolchain("go1.27.3-X:jsonv2", "arm64"))
	assert.NoError(t, checkToolchain("go1.27rc1", "arm64"))
	assert.ErrorContains(t, checkToolchain("go1.28.0", "amd64"), "not by go1.28.0")
	assert.ErrorContains(t, checkToolchain("devel go1.28-abcdef", "amd64"), "not by devel")
	assert.ErrorContains(t, checkToolchain("go1.26.8", "riscv64"), "not on riscv64")
}

func one[T any](v T) func()              { return func() { use(v) } }
func two[A, B any](a A, b B) func()      { return func() { use(a, b) } }
func reassigned[T any](v, w T) func()    { return func() { v = w; use(v) } }
func nothing[T any]() func()             { return func() { use(new(T)) } }
func nested[T any](v T) func()           { return one(map[string][]T{"": {v}}) }
func instance[T any]() func()            { return plain[T] }
func plain[T any]()                      { use(new(T)) }
func method[T any](b *box[T]) func()     { return b.open }
func constrained[T resetter](v T) func() { return v.Reset }
func (b *box[T]) open()                  { use(b.v, b.next) }
func (b *box[T]) later() func()          { return func() { use(b.v) } }
func inner[T any](v T) func() func() func() {
	return func() func() func() { return func() func() { return one(v) } }
}

type box[T any] struct {
	v    T
	next *box[T]
}

func TestGenericCodeGivesRealTypes(t *testing.T) {
	buffer := new(bytes.Buffer)
	for _, c := range []struct {
		want string
		fn   func()
	}{
		{"", nothing[int]()},
		{"", instance[*int]()},
		{"time.Duration", one(time.Second)},
		{"int64", one(int64(1))},
		{"time.Time", one(time.Now())},
		{"*bytes.Buffer", one(buffer)},
		{"*sync.Mutex", one(new(sync.Mutex))},
		{"*uint8", one(new(byte))},
		{"io.Reader", one[io.Reader](buffer)},
		{"*bytes.Buffer, []int", two(buffer, []int{})},
		{"*bytes.Buffer, *bytes.Buffer", two(buffer, buffer)},
		{"**bytes.Buffer, *bytes.Buffer", reassigned(buffer, buffer)},
		{"map[string][]*bytes.Buffer", nested(buffer)},
		{"*closure.box[*bytes.Buffer]", method(new(box[*bytes.Buffer]))},
		{"*closure.box[*bytes.Buffer]", new(box[*bytes.Buffer]).later()},
		{"*closure.box[string]", new(box[string]).open},
		{"*bytes.Buffer", inner(buffer)()()},
	} {
		assert.Equal(t, c.want, captured(t, c.fn))
	}
}

func TestAShapeThatTwoTypesFitIsHidden(t *testing.T) {
	assert.Equal(t, "<some pointer>?, <some pointer>?", captured(t, two(new(int), new(string))))
	assert.Equal(t, "~int64, ~int64", captured(t, two(int64(1), time.Second)))
	assert.Contains(t, captured(t, constrained(new(bytes.Buffer))), "<some pointer>?")
}
