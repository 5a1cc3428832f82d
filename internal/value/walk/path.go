package walk

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// rootName returns the start of every path into the value at v: the name of
// its type, behind any interface and pointers, or else "value".
func rootName(root *layout.Type, v unsafe.Pointer) string {
	t := root.Go
	if root.IsInterface && layout.Load(v) != nil {
		t = (*layout.Interface)(v).Type(t)
	}
	for t.Name() == "" && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return "value"
	}
	return rules.BaseName(t.Name())
}

// A Step is the last selector of a path. The methods of a nil Step return nil,
// which is how passes that record no paths skip the work.
type Step struct {
	parent   *Step
	selector string
	access   rules.Access // along the whole path
}

// Fields returns the path through some fields, given as in ".Inner.Conn".
func (s *Step) Fields(selector string, access rules.Access) *Step {
	if s == nil || selector == "" {
		return s
	}
	return &Step{s, selector, s.access.Then(access)}
}

// Then returns the path with one more selector, which hides nothing.
func (s *Step) Then(selector string) *Step { return s.Fields(selector, rules.Access{}) }

// Key returns the path to the key of a map entry, rather than its element.
func (s *Step) Key() *Step { return s.Then("[key]") }

// Index returns the path to an element of a slice or an array.
func (s *Step) Index(i int) *Step {
	if s == nil {
		return nil
	}
	return s.Then("[" + strconv.Itoa(i) + "]")
}

// Entry returns the path to the element that a map has under key.
func (s *Step) Entry(key reflect.Value) *Step {
	if s == nil {
		return nil
	}
	return s.Then(entrySelector(key))
}

// entrySelector spells out simple keys, without calling any method of theirs.
func entrySelector(key reflect.Value) string {
	if key.Kind() == reflect.Interface {
		key = key.Elem()
	}
	switch {
	case key.Kind() == reflect.String:
		return fmt.Sprintf("[%.64q]", key.String())
	case key.Kind() == reflect.Bool:
		return fmt.Sprintf("[%t]", key.Bool())
	case key.CanInt():
		return fmt.Sprintf("[%d]", key.Int())
	case key.CanUint():
		return fmt.Sprintf("[%d]", key.Uint())
	case key.CanFloat():
		return fmt.Sprintf("[%g]", key.Float())
	}
	return "[...]"
}

// String returns the path, leaving out the middle of a very long one.
func (s *Step) String() string {
	const ends = 16
	var parts []string
	for ; s != nil; s = s.parent {
		parts = append(parts, s.selector)
	}
	slices.Reverse(parts)
	if omitted := len(parts) - 2*ends; omitted > ends {
		parts = slices.Replace(parts, ends, ends+omitted, fmt.Sprintf(".(%d more)", omitted))
	}
	return strings.Join(parts, "")
}
