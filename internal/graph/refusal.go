package graph

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Error reports a value that cannot cross to another thread.
type Error struct {
	// Path leads from the transferred value to the part that was refused, as in
	// Order.Lines[3].Conn.
	Path string
	// Type is the type of that part.
	Type reflect.Type
	// Reason says why it cannot cross.
	Reason string
	// Fix says what to do instead. It is empty when Err is set.
	Fix string
	// Err is the error with which the part's own code declined, if it did.
	Err error
}

// Error returns the path, the type, the reason and the fix on one line.
func (e *Error) Error() string {
	text := fmt.Sprintf("transfer: cannot send %s (type %v): %s", e.Path, e.Type, e.Reason)
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

func (w *walker) refuse(t reflect.Type, rule *Rule) {
	w.fail(&Error{Type: t, Reason: rule.Why, Fix: rule.Fix})
}

// fail ends the pass with err, unless it has already failed.
func (w *walker) fail(err *Error) {
	if w.err == nil {
		err.Path = w.at.String()
		w.err = err
	}
}

// locate repeats a failed pass, this time recording paths, and returns its
// refusal. Successful transfers thus pay nothing for good error messages.
func (w *walker) locate(p *plan, dst, src unsafe.Pointer) *Error {
	first := w.err
	first.Path = rootName(p, src)
	w.endPass()
	setZero(p, dst)
	w.blocks, w.alive = nil, nil
	w.at = &step{selector: first.Path}
	if w.pass(p, dst, src); w.err == nil {
		return first // a copy method has changed its mind
	}
	return w.err
}

// rootName returns the start of every path into the value at v: the name of
// its type, behind any interface and pointers, or else "value".
func rootName(p *plan, v unsafe.Pointer) string {
	t := p.typ
	if p.isInterface {
		if held := *(*ifaceWords)(v); held.tag != nil {
			t = dynamicPlan(t, held).typ
		}
	}
	for t.Name() == "" && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return "value"
	}
	return withoutTypeArguments(t.Name())
}

// A step is the last selector of a path. The methods of a nil step return nil,
// which is how passes that record no paths skip the work.
type step struct {
	parent   *step
	selector string
}

// keySelector selects the key of a map entry rather than its element.
const keySelector = "[key]"

func (s *step) then(selector string) *step {
	if s == nil || selector == "" {
		return s
	}
	return &step{s, selector}
}

func (s *step) index(i int) *step {
	if s == nil {
		return nil
	}
	return s.then("[" + strconv.Itoa(i) + "]")
}

func (s *step) entry(key reflect.Value) *step {
	if s == nil {
		return nil
	}
	return s.then(entrySelector(key))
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
func (s *step) String() string {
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
