package image

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"
)

// A record is the runtime's description of one module, a runtime.moduledata.
// This file has all that the package knows about it.
type record struct {
	base unsafe.Pointer
	*offsets
}

// offsets holds the places of the fields that are read.
type offsets struct {
	sections          [len(sectionFields)][2]uintptr
	dataMask, bssMask uintptr
	initTasks         uintptr
	initState         uintptr // within one of the tasks
	bad, nextRecord   uintptr
	pluginPath        uintptr
}

// sectionFields names the start and the end of each section.
var sectionFields = [...][2]string{
	{"data", "edata"}, {"bss", "ebss"}, {"noptrdata", "enoptrdata"}, {"noptrbss", "enoptrbss"},
	{"text", "etext"}, {"types", "etypes"}, {"rodata", "epclntab"},
}

// executableCode returns the address of some code in the executable. Naming a
// function will not do, since a plugin calls its own copy even of the runtime. But
// it shares the executable's types, and int's points to a function that compares.
func executableCode() (uintptr, error) {
	var fields fieldFinder
	descriptor := reflect.ValueOf(reflect.TypeFor[int]())
	at, _ := fields.find(descriptor.Type().Elem(), "t.Equal", reflect.Func)
	if fields.err != nil {
		return 0, fields.err
	}
	return **(**uintptr)(unsafe.Add(descriptor.UnsafePointer(), at)), nil
}

// firstRecord returns the record of the executable, to which a stack frame of
// any of its functions points.
func firstRecord() (record, error) {
	code, err := executableCode()
	if err != nil {
		return record{}, err
	}
	frame, _ := runtime.CallersFrames([]uintptr{code + 1}).Next()
	var fields fieldFinder
	at, pointer := fields.find(reflect.TypeOf(frame), "funcInfo.datap", reflect.Pointer)
	if fields.err != nil {
		return record{}, fields.err
	}
	o, err := offsetsIn(pointer.Elem())
	if err != nil {
		return record{}, err
	}
	base := *(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(&frame), at))
	if base == nil {
		return record{}, errors.New("a stack frame names no module")
	}
	if *(*string)(unsafe.Add(base, o.pluginPath)) != "" {
		return record{}, errors.New("a plugin does not share its host's types")
	}
	return record{base, o}, nil
}

func offsetsIn(t reflect.Type) (*offsets, error) {
	var o offsets
	var fields fieldFinder
	for i, names := range sectionFields {
		o.sections[i][0], _ = fields.find(t, names[0], reflect.Uintptr)
		o.sections[i][1], _ = fields.find(t, names[1], reflect.Uintptr)
	}
	o.dataMask, _ = fields.find(t, "gcdatamask.bytedata", reflect.Pointer)
	o.bssMask, _ = fields.find(t, "gcbssmask.bytedata", reflect.Pointer)
	o.pluginPath, _ = fields.find(t, "pluginpath", reflect.String)
	o.bad, _ = fields.find(t, "bad", reflect.Bool)
	o.nextRecord, _ = fields.find(t, "next", reflect.Pointer)
	var tasks reflect.Type
	if o.initTasks, tasks = fields.find(t, "inittasks", reflect.Slice); fields.err != nil {
		return nil, fields.err
	}
	if tasks.Elem().Kind() != reflect.Pointer {
		return nil, fmt.Errorf("%v does not hold pointers", tasks)
	}
	o.initState, _ = fields.find(tasks.Elem().Elem(), "state", reflect.Uint32)
	return &o, fields.err
}

// A fieldFinder looks up struct fields, and remembers the last that it missed.
type fieldFinder struct{ err error }

// find returns the offset and the type of the field of t with a dotted path.
func (f *fieldFinder) find(t reflect.Type, path string, kind reflect.Kind) (uintptr, reflect.Type) {
	field, offset, ok := reflect.StructField{Type: t}, uintptr(0), true
	for name := range strings.SplitSeq(path, ".") {
		if ok = ok && field.Type.Kind() == reflect.Struct; ok {
			field, ok = field.Type.FieldByName(name)
			offset += field.Offset
		}
	}
	if !ok || field.Type.Kind() != kind {
		f.err = fmt.Errorf("%v has no %v field %s", t, kind, path)
	}
	return offset, field.Type
}

// load reads a word that another thread may be writing. It hides the read from
// the race detector, since the writer cannot know that it is being watched.
//
//go:norace
func load(p unsafe.Pointer) uintptr { return *(*uintptr)(p) }

func (r record) word(offset uintptr) uintptr { return load(unsafe.Add(r.base, offset)) }

func (r record) next() record { return record{Pointer(r.word(r.nextRecord)), r.offsets} }

func (r record) module() *Module {
	var s [len(sectionFields)]Range
	extent := Range{Start: ^uintptr(0)}
	for i, at := range r.sections {
		s[i] = Range{r.word(at[0]), r.word(at[1])}
		extent = Range{min(extent.Start, s[i].Start), max(extent.End, s[i].End)}
	}
	m := &Module{variables: [4]Range(s[:4]), Text: s[4], Types: s[5], extent: extent, record: r}
	// The record gives no end for the read-only data, but the types or the line
	// table follow it.
	m.constants = Range{min(s[6].Start, m.Types.Start), max(s[6].End, m.Types.End)}
	for _, v := range m.variables {
		if v.overlaps(m.constants) {
			m.constants = m.Types
		}
	}
	return m
}

// pointerMasks returns the collector's bitmaps for data and bss, with a bit set
// for each word that holds a pointer. They are nil while a plugin is being opened.
func (r record) pointerMasks() [2]unsafe.Pointer {
	return [2]unsafe.Pointer{Pointer(r.word(r.dataMask)), Pointer(r.word(r.bssMask))}
}

// initialized reports whether no package of the module is yet to be initialised.
func (r record) initialized() bool {
	const done = 2
	if *(*bool)(unsafe.Add(r.base, r.bad)) {
		return true // a plugin that failed to open
	}
	for _, task := range *(*[]unsafe.Pointer)(unsafe.Add(r.base, r.initTasks)) {
		if atomic.LoadUint32((*uint32)(unsafe.Add(task, r.initState))) != done {
			return false
		}
	}
	return true
}
