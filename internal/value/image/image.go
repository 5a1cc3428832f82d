// Package image describes the running program as the linker laid it out: where
// its code, constants, types and package variables are.
//
// The runtime keeps that in a private record for each module (the executable,
// and every plugin). This package finds the record's fields by name, with
// reflect, and checks what it reads against known samples. If anything is not
// as expected, [Err] says so and the program appears to have no modules.
//
// Nothing is read before the first call.
package image

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Range is the addresses from Start up to, but not including, End.
type Range struct{ Start, End uintptr }

// Has reports whether addr is in r.
func (r Range) Has(addr uintptr) bool { return addr-r.Start < r.End-r.Start }

// HasString reports whether the bytes of s are in r.
func (r Range) HasString(s string) bool {
	return r.Has(uintptr(unsafe.Pointer(unsafe.StringData(s))))
}

func (r Range) overlaps(o Range) bool { return r.Start < o.End && o.Start < r.End }

// A Module is the executable or a plugin. Modules are never unloaded.
type Module struct {
	Text  Range // machine code
	Types Range // type descriptors

	constants Range    // read-only data
	variables [4]Range // data and bss, which may hold pointers, then the two that cannot
	extent    Range    // from the lowest of all these addresses to the highest
	record    record
	next      atomic.Pointer[Module]
}

var executable = sync.OnceValues(func() (*Module, error) {
	r, err := firstRecord()
	if err == nil {
		m := r.module()
		if err = checkSamples(m); err == nil {
			return m, nil
		}
	}
	return nil, fmt.Errorf("the layout of a program built by %s for %s/%s is not understood: %w",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, err)
})

func firstModule() *Module {
	m, _ := executable()
	return m
}

// nextModule returns the module that was loaded after m, or nil.
func (m *Module) nextModule() *Module {
	r := m.record.next()
	if r.base == nil {
		return nil
	}
	if m.next.Load() == nil {
		m.next.CompareAndSwap(nil, r.module())
	}
	return m.next.Load()
}

// Err returns the reason why the program cannot be described, or nil.
func Err() error {
	_, err := executable()
	return err
}

// ModuleOf returns the module that addr belongs to, or nil. The heap and the
// stacks belong to none.
func ModuleOf(addr uintptr) *Module {
	m := firstModule()
	for m != nil && !m.extent.Has(addr) {
		m = m.nextModule()
	}
	return m
}

// Constants returns the executable's read-only data, which includes the bytes
// of its string constants.
func Constants() Range {
	if m := firstModule(); m != nil {
		return m.constants
	}
	return Range{}
}

// IsPlugin reports whether m was loaded after the executable.
func (m *Module) IsPlugin() bool { return m != firstModule() }

// IsConstant reports whether addr is in a module and in none of its variables.
func IsConstant(addr uintptr) bool {
	m := ModuleOf(addr)
	return m != nil && !m.hasVariable(addr)
}

// IsVariable reports whether p points into a package variable. That includes
// the unnamed ones behind declarations such as var x = &T{}, and the one address
// that the runtime gives to all allocations of no size.
func IsVariable(p unsafe.Pointer) bool {
	m := ModuleOf(uintptr(p))
	return m != nil && m.hasVariable(uintptr(p))
}

func (m *Module) hasVariable(addr uintptr) bool {
	for i := range m.variables {
		if m.variables[i].Has(addr) {
			return true
		}
	}
	return false
}

// Pointer turns an address inside a module into a pointer. The collector neither
// moves nor frees such memory.
func Pointer(addr uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }

// One sample for each section of variables, in the order of Module.variables.
var (
	sampleData      = &sampleNoptrData
	sampleBSS       *int
	sampleNoptrData = [2]int{1, 2}
	sampleNoptrBSS  [2]int
)

// checkSamples checks that things whose place is known are where the executable
// or a plugin after it says, since this package may be part of either.
func checkSamples(m *Module) error {
	var found [7]bool
	for ; m != nil; m = m.nextModule() {
		for i, sample := range []any{&sampleData, &sampleBSS, &sampleNoptrData, &sampleNoptrBSS} {
			found[i] = found[i] || m.variables[i].Has(reflect.ValueOf(sample).Pointer())
		}
		found[4] = found[4] || m.Types.Has(reflect.ValueOf(reflect.TypeFor[Module]()).Pointer())
		found[5] = found[5] || m.constants.HasString("a string constant")
		found[6] = found[6] || m.Text.Has(reflect.ValueOf(runtime.GC).Pointer())
	}
	for i, name := range []string{"data", "bss", "noptrdata", "noptrbss", "types", "rodata", "text"} {
		if !found[i] {
			return fmt.Errorf("a sample of the %s section lies outside it", name)
		}
	}
	return nil
}
