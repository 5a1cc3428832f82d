package transfer_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"
	"weak"
)

// This file holds the oracles for generated graphs: a description of a graph's
// shape, and a copier. Both are slow, recursive and written with reflection, and
// share no code with the real one.

// An extent is memory that a pointer or a slice refers to.
type extent struct {
	start unsafe.Pointer
	elem  reflect.Type
	n     int
}

func (e extent) lo() uintptr { return uintptr(e.start) }
func (e extent) hi() uintptr { return e.lo() + e.elem.Size()*uintptr(e.n) }

func (e extent) at(i int) reflect.Value {
	return reflect.NewAt(e.elem, unsafe.Add(e.start, uintptr(i)*e.elem.Size())).Elem()
}

func extentOf(v reflect.Value) extent {
	if v.Kind() == reflect.Slice {
		return extent{v.UnsafePointer(), v.Type().Elem(), v.Len()}
	}
	return extent{v.UnsafePointer(), v.Type().Elem(), 1}
}

// addressable returns a writable variable that holds v.
func addressable(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	return variable
}

func field(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
}

func weakTarget(v reflect.Value) (reflect.Value, bool) {
	if v.Type().PkgPath() != "weak" {
		return reflect.Value{}, false
	}
	return v.MethodByName("Value").Call(nil)[0], true
}

// A survey is everything that a value reaches strongly, in a fixed order.
type survey struct {
	tokens  []any // strings, and extents still to be named
	extents map[extent]bool
	maps    map[unsafe.Pointer]int
	islands []extent // the unions of overlapping extents, by address
}

func surveyOf(v any) *survey {
	s := &survey{extents: map[extent]bool{}, maps: map[unsafe.Pointer]int{}}
	s.visit(addressable(reflect.ValueOf(v)))

	var all []extent
	for e := range s.extents {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b extent) int { return cmp.Or(cmp.Compare(a.lo(), b.lo()), cmp.Compare(b.hi(), a.hi())) })
	for _, e := range all {
		if n := len(s.islands); n == 0 || e.lo() >= s.islands[n-1].hi() {
			s.islands = append(s.islands, e)
		} else if last := &s.islands[n-1]; e.hi() > last.hi() {
			if last.elem.Kind() == reflect.Array {
				last.elem = last.elem.Elem()
			}
			last.n = int((e.hi() - last.lo()) / last.elem.Size())
		}
	}
	return s
}

func (s *survey) say(token any) { s.tokens = append(s.tokens, token) }

func (s *survey) visit(v reflect.Value) {
	if target, ok := weakTarget(v); ok {
		s.say(extentOf(target))
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			s.visit(field(v, i))
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			s.visit(v.Index(i))
		}
	case kind <= reflect.Complex128 || kind == reflect.String:
		s.say(fmt.Sprint(v))
	case v.IsNil():
		s.say("nil")
	case kind == reflect.Interface:
		s.say(v.Elem().Type().String())
		s.visit(addressable(v.Elem()))
	case kind == reflect.Map:
		s.visitMap(v)
	case kind == reflect.Slice && v.Len() == 0:
		s.say("empty")
	default:
		e := extentOf(v)
		s.say(e)
		if !s.extents[e] {
			s.extents[e] = true
			for i := range e.n {
				s.visit(e.at(i))
			}
		}
	}
}

func (s *survey) visitMap(m reflect.Value) {
	id, seen := s.maps[m.UnsafePointer()]
	if !seen {
		id = len(s.maps)
		s.maps[m.UnsafePointer()] = id
	}
	s.say(fmt.Sprint("map", id))
	if seen {
		return
	}
	order := func(key reflect.Value) string {
		if v, ok := key.Interface().(*vertex); ok {
			return fmt.Sprint(v.ID)
		}
		return key.String()
	}
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(order(a), order(b)) })
	for _, key := range keys {
		s.visit(addressable(key))
		s.visit(addressable(m.MapIndex(key)))
	}
}

// island returns the index of the island that holds all of e, or -1.
func (s *survey) island(e extent) int {
	return slices.IndexFunc(s.islands, func(i extent) bool { return i.lo() <= e.lo() && e.hi() <= i.hi() })
}

// shape describes the graph without its addresses. A weak pointer whose target
// is not strongly reachable reads as dead.
func (s *survey) shape() string {
	var text strings.Builder
	names := map[int]int{}
	for _, token := range s.tokens {
		if e, ok := token.(extent); ok {
			token = "dead"
			if i := s.island(e); i >= 0 {
				if _, named := names[i]; !named {
					names[i] = len(names)
				}
				token = fmt.Sprintf("@%d+%d*%d", names[i], e.lo()-s.islands[i].lo(), e.n)
			}
		}
		fmt.Fprintln(&text, token)
	}
	return text.String()
}

// touches reports whether two graphs have any mutable memory in common.
func (s *survey) touches(other *survey) bool {
	for _, token := range s.tokens { // weak targets included
		if e, ok := token.(extent); ok && slices.ContainsFunc(other.islands, func(i extent) bool {
			return i.lo() < e.hi() && e.lo() < i.hi()
		}) {
			return true
		}
	}
	for m := range s.maps {
		if _, ok := other.maps[m]; ok {
			return true
		}
	}
	return false
}

// referenceCopy allocates a twin of each island, then fills the twins.
func referenceCopy[T any](v T) T {
	c := referenceCopier{survey: surveyOf(v), twinMaps: map[unsafe.Pointer]reflect.Value{}}
	for _, i := range c.islands {
		c.twins = append(c.twins, extentOf(reflect.MakeSlice(reflect.SliceOf(i.elem), i.n, i.n)))
	}
	for i, island := range c.islands {
		for j := range island.n {
			c.twins[i].at(j).Set(c.copy(island.at(j)))
		}
	}
	return c.copy(reflect.ValueOf(v)).Interface().(T)
}

type referenceCopier struct {
	*survey
	twins    []extent
	twinMaps map[unsafe.Pointer]reflect.Value
}

func (c referenceCopier) twin(e extent) unsafe.Pointer {
	i := c.island(e)
	if i < 0 {
		return nil
	}
	return unsafe.Add(c.twins[i].start, e.lo()-c.islands[i].lo())
}

func (c referenceCopier) copy(v reflect.Value) reflect.Value {
	v = addressable(v)
	if target, ok := weakTarget(v); ok {
		if twin := c.twin(extentOf(target)); target.Type() == reflect.TypeFor[*cell]() {
			v = reflect.ValueOf(weak.Make((*cell)(twin)))
		} else {
			v = reflect.ValueOf(weak.Make((*vertex)(twin)))
		}
		return v
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			field(v, i).Set(c.copy(field(v, i)))
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(c.copy(v.Index(i)))
		}
	case kind <= reflect.Complex128 || kind == reflect.String || v.IsNil():
	case kind == reflect.Interface:
		v.Set(c.copy(v.Elem()))
	case kind == reflect.Pointer:
		v.Set(reflect.NewAt(v.Type().Elem(), c.twin(extentOf(v))))
	case kind == reflect.Slice && v.Len() == 0:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case kind == reflect.Slice:
		v.Set(reflect.SliceAt(v.Type().Elem(), c.twin(extentOf(v)), v.Len()))
	case kind == reflect.Map:
		twin, ok := c.twinMaps[v.UnsafePointer()]
		if !ok {
			twin = reflect.MakeMap(v.Type())
			c.twinMaps[v.UnsafePointer()] = twin
			for key, elem := range v.Seq2() {
				twin.SetMapIndex(c.copy(key), c.copy(elem))
			}
		}
		return twin
	}
	return v
}
