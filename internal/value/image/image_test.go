package image

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dataOf(err error) unsafe.Pointer { return reflect.ValueOf(err).UnsafePointer() }

func newError() error { return fmt.Errorf("made by %d", os.Getpid()) }

// weary returns a Finder that has stopped searching.
func weary() *Finder {
	var f Finder
	f.misses.Store(patience)
	return &f
}

var (
	errEarly = newError()
	errLater error // set after the index was first built, but during initialisation

	heldDuringInit [2]bool
)

func init() {
	heldDuringInit[0] = weary().Held(dataOf(errEarly))
	errLater = newError()
	heldDuringInit[1] = weary().Held(dataOf(errLater))
	errLast = newError()
}

var errLast error // never asked about during initialisation

func TestThisProgramIsUnderstood(t *testing.T) {
	require.NoError(t, Err())
	m := ModuleOf(reflect.ValueOf(newError).Pointer())
	require.NotNil(t, m)
	assert.True(t, m.Text.Has(reflect.ValueOf(newError).Pointer()))
	assert.Nil(t, ModuleOf(uintptr(dataOf(newError()))))
}

var buffer = [4]byte{'a', 'b', 'c', 'd'}

func TestOnlyConstantStringsAreConstants(t *testing.T) {
	constants := Constants()
	assert.True(t, constants.HasString("a constant"))
	assert.True(t, constants.HasString(io.EOF.Error()[1:]))
	assert.False(t, constants.HasString(strings.Repeat("ab", 9)))
	assert.False(t, constants.HasString(unsafe.String(&buffer[0], 4)))
	assert.False(t, Range{}.HasString(""))
}

func TestIsVariable(t *testing.T) {
	assert.True(t, IsVariable(unsafe.Pointer(&buffer[3])))
	assert.True(t, IsVariable(unsafe.Pointer(&errLater)))
	assert.False(t, IsVariable(dataOf(newError())))
	assert.False(t, IsVariable(unsafe.Pointer(unsafe.StringData("a constant"))))
	assert.False(t, IsVariable(nil))
}

func TestVariablesSetDuringInitialisationAreAlwaysFound(t *testing.T) {
	assert.Equal(t, [2]bool{true, true}, heldDuringInit)
	for _, err := range []error{io.EOF, os.ErrNotExist, errors.ErrUnsupported, errEarly, errLater, errLast} {
		assert.True(t, weary().Held(dataOf(err)), err)
	}
	assert.False(t, new(Finder).Held(dataOf(newError())))
	assert.False(t, new(Finder).Held(nil))
}

var errLazy, errState error

// forget makes the variables of a test as good as new, for -count.
func forget() {
	errLazy, errState = nil, nil
	published.Store(nil)
	currentIndex()
}

func TestAVariableSetLaterIsFoundAndRemembered(t *testing.T) {
	forget()
	errLazy = newError()
	assert.True(t, new(Finder).Held(dataOf(errLazy)))
	assert.True(t, weary().Held(dataOf(errLazy)))
}

func TestAReassignedVariableNamesNothing(t *testing.T) {
	forget()
	var f Finder
	first := newError()
	errState = first
	require.True(t, f.Held(dataOf(first)))
	errState = newError()
	assert.False(t, f.Held(dataOf(first)))
	assert.False(t, f.Held(dataOf(errState)))
	runtime.KeepAlive(first)
}

func TestAChangedRecordIsRefused(t *testing.T) {
	_, err := offsetsIn(reflect.TypeFor[struct{ text, etext uint32 }]())
	assert.ErrorContains(t, err, "has no slice field inittasks")

	m := firstModule().record.module()
	m.variables[0], m.variables[1] = m.variables[1], m.variables[0]
	assert.ErrorContains(t, checkSamples(m), "data section")
}

func BenchmarkHeld(b *testing.B) {
	made := dataOf(newError())
	b.Run("sentinel", func(b *testing.B) {
		for f := weary(); b.Loop(); {
			f.Held(dataOf(errEarly))
		}
	})
	b.Run("miss", func(b *testing.B) {
		for f := weary(); b.Loop(); {
			f.Held(made)
		}
	})
	b.Run("search", func(b *testing.B) {
		for b.Loop() {
			new(Finder).Held(made)
		}
	})
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			forget()
		}
	})
}
