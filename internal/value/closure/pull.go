package closure

import (
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// maxObjects bounds the search of HoldsPull.
const maxObjects = 512

// HoldsPull reports whether fn, a func, is or can reach a func made by iter.Pull
// or iter.Pull2, through captures, pointers, struct fields and short arrays.
//
// It looks only at the nearest few hundred objects. Other goroutines may be
// writing to those, so it reads single words, and leaves out interfaces, slices
// and maps.
func HoldsPull(fn any) bool {
	if reflect.ValueOf(fn).Kind() != reflect.Func {
		return false
	}
	var s pullSearch
	s.add(object{data: layout.WordsOf(fn).Data})
	for len(s.queue) > 0 {
		o := s.queue[0]
		switch s.queue = s.queue[1:]; {
		case o.typ != nil:
			s.follow(o.typ, o.data)
		case strings.HasPrefix(process{}.FuncName(Code(o.data)), "iter.Pull"):
			return true
		case !image.IsConstant(uintptr(o.data)):
			if t, err := Layout(Code(o.data)); err == nil {
				for _, c := range Captures(t, Dictionary(o.data, DictionaryOffset(t))) {
					s.follow(c.Type, unsafe.Add(o.data, c.Offset))
				}
			}
		}
	}
	return false
}

// An object is a value in memory, or with no type the descriptor of a func.
type object struct {
	typ  reflect.Type
	data unsafe.Pointer
}

type pullSearch struct {
	queue []object
	seen  map[object]bool
}

func (s *pullSearch) add(o object) {
	if s.seen == nil {
		s.seen = map[object]bool{}
	}
	if o.data != nil && len(s.seen) < maxObjects && !s.seen[o] {
		s.queue, s.seen[o] = append(s.queue, o), true
	}
}

// follow queues what the t at v refers to.
//
//go:norace
func (s *pullSearch) follow(t reflect.Type, v unsafe.Pointer) {
	for _, l := range linksOf(t) {
		s.add(object{l.target, *(*unsafe.Pointer)(unsafe.Add(v, l.offset))})
	}
}

// A link is a pointer inside a value, or with no target a func.
type link struct {
	offset uintptr
	target reflect.Type
}

var links sync.Map // reflect.Type to []link

func linksOf(t reflect.Type) []link {
	found, ok := links.Load(t)
	if !ok {
		found, _ = links.LoadOrStore(t, appendLinks(nil, t, 0))
	}
	return found.([]link)
}

func appendLinks(to []link, t reflect.Type, offset uintptr) []link {
	const shortArray = 16
	switch t.Kind() {
	case reflect.Func:
		to = append(to, link{offset: offset})
	case reflect.Pointer:
		// C's memory holds no funcs, and may have been freed.
		if !layout.PointerFree(t.Elem()) && !strings.HasPrefix(t.Elem().Name(), "_Ctype_") {
			to = append(to, link{offset, t.Elem()})
		}
	case reflect.Struct:
		for f := range t.Fields() {
			to = appendLinks(to, f.Type, offset+f.Offset)
		}
	case reflect.Array:
		for i := range uintptr(min(t.Len(), shortArray)) {
			to = appendLinks(to, t.Elem(), offset+i*t.Elem().Size())
		}
	default:
	}
	return to
}
