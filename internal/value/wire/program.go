package wire

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/standin"
)

// This file names types and package variables by their place in the executable, which only
// a message to the same program may do.

// place is the one way by which input can name a part of the program.
func (d *decoder) place() image.Place {
	if !d.sameProgram {
		malformed("it names code or memory by its address")
	}
	return image.Place(d.count())
}

// programCounterCodec carries a uintptr that points into the code, which each process may have loaded
// at another address. To another program it is zero, which means unknown.
var programCounterCodec = &wireCodec{
	put: func(e *encoder, _ *wireType, src unsafe.Pointer) {
		var place image.Place
		if e.format.SameProgram {
			place = image.PlaceOf(*(*uintptr)(src))
		}
		e.count(int(place))
	},
	get: func(d *decoder, _ *wireType, dst unsafe.Pointer) {
		if place := image.Place(d.count()); d.sameProgram {
			*(*uintptr)(dst) = place.Address()
		}
	},
}

// hasPlace reports whether placeType can write t.
func hasPlace(t reflect.Type) bool {
	switch k := t.Kind(); {
	case image.PlaceOfType(t) != 0:
		return true
	case t.Name() != "":
		return false
	case k == reflect.Map:
		return hasPlace(t.Key()) && hasPlace(t.Elem())
	default:
		return (k == reflect.Array || k == reflect.Slice || k == reflect.Pointer) && hasPlace(t.Elem())
	}
}

// placeType writes the place of t. One that package reflect has made has none, and is
// written as zero and then its parts.
func (e *encoder) placeType(t reflect.Type) {
	place := image.PlaceOfType(t)
	if e.count(int(place)); place != 0 {
		return
	}
	switch e.byte(byte(t.Kind())); t.Kind() {
	case reflect.Array:
		e.count(t.Len())
	case reflect.Map:
		e.placeType(t.Key())
	default:
	}
	e.placeType(t.Elem())
}

func (d *decoder) placedType() reflect.Type {
	if place := d.place(); place != 0 {
		if t := place.Type(); t != nil {
			return t
		}
		malformed("a type is not in the program")
	}
	switch reflect.Kind(d.byte()) {
	case reflect.Array:
		return reflect.ArrayOf(d.count(), d.placedType())
	case reflect.Map:
		return reflect.MapOf(d.placedType(), d.placedType())
	case reflect.Slice:
		return reflect.SliceOf(d.placedType())
	default:
		return reflect.PointerTo(d.placedType())
	}
}

// variables writes the names of a pointer. It has several if several variables hold it.
func (e *encoder) variables(refs []image.Ref) {
	e.count(len(refs))
	for _, r := range refs {
		e.count(int(r.Place))
		if !r.Held {
			e.count(0)
		} else {
			e.count(int(r.Tag) + 1)
		}
	}
}

// variable reads them, and returns the first of this process's pointers that is acceptable.
func (d *decoder) variable(acceptable func(unsafe.Pointer) bool) (found unsafe.Pointer) {
	for range d.count() {
		r := image.Ref{Place: d.place()}
		if tag := d.count(); tag > 0 {
			r.Held, r.Tag = true, image.Place(tag-1)
		}
		if p := r.Pointer(); found == nil && p != nil && acceptable(p) {
			found = p
		}
	}
	return found
}

// variablesOf returns the names of the error with type t and the given data word, if it is a
// sentinel whose copy would not be equal to it.
func (f *Format) variablesOf(t *wireType, data unsafe.Pointer) []image.Ref {
	if !f.SameProgram || t.flat {
		return nil
	}
	if !t.sentinels.Held(data) {
		if t.Direct || !t.Go.Comparable() {
			return nil
		}
		data = rules.VariableEqualTo(t.Go, data)
	}
	if data == nil || !hasPlace(t.Go) {
		return nil
	}
	return image.Refs(data)
}

// placeSentinel writes a sentinel by the variables that hold it. The receiver takes its own
// only if that has the same text, since a variable may also be state, such as a last error.
func (e *encoder) placeSentinel(t *wireType, data unsafe.Pointer, refs []image.Ref) {
	e.placeType(t.Go)
	e.string(standin.Text(t.Box(data).(error)))
	if t.Direct || t.sentinels.Held(data) {
		e.string("")
	} else { // it is a copy of the variable
		e.string(string(rules.Outline(t.Go, data)))
	}
	e.variables(refs)
}

// placedSentinel returns nil if this process has no such error.
func (d *decoder) placedSentinel() error {
	t := plans.Of(d.placedType())
	text, outline := d.bytes(), d.bytes()
	var own error
	d.variable(func(p unsafe.Pointer) bool {
		if len(outline) > 0 {
			p = rules.FromVariable(t.Go, outline, p)
		}
		if p != nil && standin.Text(t.Box(p).(error)) == string(text) {
			own = t.Box(p).(error)
		}
		return own != nil
	})
	return own
}

// libraryPointer writes a pointer of type t, and reports true, if that has to arrive as the
// receiver's own variable. private is as for pointer. A variable that is filled in at run time may
// be unset there, or set otherwise, so it is copied unless it is a marker.
func (e *encoder) libraryPointer(t *wireType, p unsafe.Pointer, private *rules.Variables) bool {
	role := rules.Data
	switch {
	case t.elem.Size == 0:
	case t.elem.symbol && image.HeldEarly(p), t.elem.library.IsMarker(p):
		role = rules.Marker
	case private != nil:
		role = private.RoleOf(p)
	}
	var refs []image.Ref
	if e.format.SameProgram && (role == rules.Marker || role == rules.Variable && image.IsPreset(p)) {
		refs = image.Refs(p)
	}
	if len(refs) > 0 {
		e.byte(refVariable)
		e.variables(refs)
	} else if role == rules.Marker {
		e.Refuse(t.Go, &rules.LocalMarker)
	}
	return len(refs) > 0 || role == rules.Marker
}

func (d *decoder) libraryPointer(t *wireType) unsafe.Pointer {
	p := d.variable(func(unsafe.Pointer) bool { return true })
	if p == nil {
		undecodable("a %v, since it stands for a package variable that has not been set in this process; "+
			"use its library before ServeIfWorker, or in a bootloader", t.Go)
	}
	return p
}
