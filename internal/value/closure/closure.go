// Package closure finds out what a func value has captured.
//
// A func value points to a struct: the address of the code, and then one field
// for each captured variable, such as
//
//	struct { F uintptr; X0 *Config; X1 string }
//
// A variable that is never assigned again, never has its address taken and is at
// most 128 bytes is held by value, and any other by a pointer. A method value has
// the one field R, its receiver. The compiler describes the struct to the
// collector as it would any type, and package site finds that description.
//
// All of this is private to the toolchain, and a wrong answer would corrupt
// memory. So the package answers only for releases and architectures on which it
// has been compared with the debugger's information (see the proof directory),
// and only after it has got two closures of its own right.
package closure

import (
	"errors"
	"fmt"
	"go/version"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/closure/site"
	"github.com/cloister-go/cloister/internal/value/image"
)

// releases lists the versions of Go that the proof covers.
var releases = []string{"go1.26", "go1.27"}

// Descriptor returns the pointer that fn consists of. F must be a func type.
func Descriptor[F any](fn F) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&fn)) }

// Code returns the address of the code of the func with the given descriptor.
func Code(fn unsafe.Pointer) uintptr { return *(*uintptr)(fn) }

// layouts maps the address of a closure's code to a result.
var layouts sync.Map

type result struct {
	layout reflect.Type
	err    error
}

// Layout returns the struct type of the closures that have the given code. For a
// closure made in generic code, see also [Captures].
func Layout(code uintptr) (reflect.Type, error) {
	cached, ok := layouts.Load(code)
	if !ok {
		r := result{err: supported()}
		if r.err == nil {
			r.layout, r.err = find(code)
		}
		cached, _ = layouts.LoadOrStore(code, r)
	}
	r := cached.(result)
	return r.layout, r.err
}

var supported = sync.OnceValue(func() error {
	if err := checkToolchain(runtime.Version(), runtime.GOARCH); err != nil {
		return err
	}
	if err := image.Err(); err != nil {
		return err
	}
	return checkSamples()
})

func checkToolchain(release, arch string) error {
	if site.Archs[arch] == nil {
		return fmt.Errorf("closures can be read on amd64 and arm64, not on %s", arch)
	}
	number, _, _ := strings.Cut(release, " ") // experiments follow a space
	if !slices.Contains(releases, version.Lang(number)) {
		return fmt.Errorf("this version of Cloister can read closures built by %s, not by %s",
			strings.Join(releases, " and "), release)
	}
	return nil
}

type sample struct{ a, b int16 }

func (s sample) sum() int { return int(s.a + s.b) }

//go:noinline
func samples(s sample, text string) (closure, method func() int) {
	calls := 0
	return func() int { calls++; return calls + len(text) + s.sum() }, s.sum
}

func checkSamples() error {
	closure, method := samples(sample{1, 2}, "sample")
	for _, s := range []struct {
		fn   func() int
		want string
	}{
		{closure, "struct { F uintptr; X0 *int; X1 string; X2 closure.sample }"},
		{method, "struct { F uintptr; R closure.sample }"},
	} {
		if t, err := find(Code(Descriptor(s.fn))); err != nil || t.String() != s.want {
			return errors.New("this build does not make closures in the way that Cloister knows")
		}
	}
	return nil
}

func find(code uintptr) (reflect.Type, error) {
	m := image.ModuleOf(code)
	if m == nil || !m.Text.Has(code) {
		return nil, errors.New("its code is not part of the program")
	}
	if strings.HasPrefix(process{}.FuncName(code), "reflect.makeFuncStub") ||
		strings.HasPrefix(process{}.FuncName(code), "reflect.methodValueCall") {
		return nil, errors.New("it was made by package reflect")
	}
	search := site.Module{Arch: site.Archs[runtime.GOARCH], Program: process{}, Text: m.Text, Dynamic: m.IsPlugin()}
	var found site.Site
	var ok bool
	if !readable(func() { found, ok = search.Find(code) }) {
		return nil, errors.New("the program cannot read its own code")
	}
	if ok {
		if t := image.TypeAt(found.Type); t != nil && isClosureStruct(t) {
			return t, nil
		}
	}
	return nil, errors.New("the code that makes it was not recognised")
}

func isClosureStruct(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.Name() != "" || t.NumField() < 2 {
		return false
	}
	if code := t.Field(0); code.Name != "F" || code.Type.Kind() != reflect.Uintptr {
		return false
	}
	for i := 1; i < t.NumField(); i++ {
		if name := t.Field(i).Name; name != "X"+strconv.Itoa(i-1) && (name != "R" || t.NumField() != 2) {
			return false
		}
	}
	return true
}
