// Package walk keeps track of a walk over a value: which memory it has met, where
// it is, and whether it has to start again. The copier and the wire encoder both
// embed a [State], so a value has the same shape at either kind of boundary.
//
// A walk is made of passes. The first assumes that two references name either the
// same object or separate memory, and marks each byte that it meets (coverage.go),
// so it notices at once when they do not. Nearly every walk ends there. Three
// findings call for another pass:
//
//   - references that overlap, which are then merged into blocks (overlap.go);
//   - a reference that was left behind, such as a weak pointer, whose target
//     turned out to travel;
//   - a refusal, whose path is recorded only when it is needed (path.go).
package walk

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// maxPasses bounds the retries on a value that keeps changing.
const maxPasses = 8

// Unstable is the reason for refusing a value that changes while it is walked.
var Unstable = rules.Reason{
	Why:     "its overlapping parts were different each time they were read",
	Instead: "do not change a value during a transfer, and pass CopyIn the same memory on every call of TransferCopy",
}

// A State is the part of a walk that does not depend on what it produces.
type State struct {
	// The current pass.
	Seen    Coverage
	Regions RegionLog
	Overlap bool           // references overlapped, so this pass's result is void
	Again   bool           // this pass has learned something else that voids it
	Err     *rules.Refusal // the first refusal; nothing more is done once it is set
	At      *Step          // the current path; nil unless this pass looks for a refusal
	left    []Target       // see Travels

	// What earlier passes have learned.
	Blocks  []Region
	travels map[Target]bool

	Boundary rules.Boundary
	roots    [8]any // of *Root[T]
}

// A Walker makes the passes of a walk.
type Walker interface {
	// Pass walks the whole value once. It returns false to end the walk early.
	Pass() bool
	// Restart throws away what the last pass produced. It calls [State.EndPass].
	Restart()
}

// Run makes passes over a value of type root until one stands, or s.Err is set.
func (s *State) Run(w Walker, root reflect.Type) {
	for passes := 1; w.Pass() && s.Err == nil; passes++ {
		for _, target := range s.left {
			if _, missing := s.Missing(target); !missing {
				s.Revive(target)
			}
		}
		switch {
		case !s.Overlap && !s.Again:
			return
		case passes == maxPasses:
			s.Refuse(root, &Unstable)
		case s.Overlap || len(s.Blocks) > 0:
			s.MergeOverlaps()
		}
		if s.Err != nil {
			return
		}
		w.Restart()
	}
}

// Locate repeats a failed pass over the value at src, this time recording paths,
// and returns its refusal. Walks that succeed thus pay nothing for good messages.
func (s *State) Locate(w Walker, root *layout.Type, src unsafe.Pointer) error {
	first := s.Err
	first.Path = rootName(root, src)
	w.Restart()
	for i := range s.Blocks {
		s.Blocks[i].Dst = nil
	}
	s.At = &Step{selector: first.Path}
	if w.Pass(); s.Err == nil {
		s.Err = first // it came from between passes, or a copy method has changed its mind
	}
	return rules.Publish(s.Err)
}

// Refuse ends the pass because of a value of type t.
func (s *State) Refuse(t reflect.Type, reason *rules.Reason) {
	err := &rules.Refusal{Type: t, Reason: reason.Why, Fix: reason.Fix(s.Boundary)}
	if s.Fail(err); reason.OfWhole {
		err.Fix = reason.Fix(s.Boundary)
	}
}

// Fail ends the pass with err, unless it has already failed. It fills in the path,
// and replaces advice about a part that the sender has no way to reach.
func (s *State) Fail(err *rules.Refusal) {
	if s.Err != nil {
		return
	}
	s.Err, err.Path = err, s.At.String()
	if s.At != nil && s.At.access.Owner != nil && err.Fix != "" {
		err.Fix = rules.PrivateFix(s.At.access.Owner.String(), s.Boundary)
	}
}

// A Target is the memory that a pointer refers to.
type Target struct {
	Data unsafe.Pointer
	Size uintptr
}

// Travels reports whether other references are known to bring all of t along. If
// not, and this pass goes on to show that they do, there will be another pass.
func (s *State) Travels(t Target) bool {
	if s.Revived(t) {
		return true
	}
	s.left = append(s.left, t)
	return false
}

// Revived reports whether t was given to [State.Revive].
func (s *State) Revived(t Target) bool { return len(s.travels) > 0 && s.travels[t] }

// Revive notes that t travels after all, and asks for another pass.
func (s *State) Revive(t Target) {
	Put(&s.travels, t, true)
	s.Again = true
}

// Missing returns the first address of t that this pass has not reached, and
// whether there is one.
func (s *State) Missing(t Target) (uintptr, bool) {
	lo := uintptr(t.Data)
	first := s.Seen.First(lo, lo+t.Size, false)
	return first, first < lo+t.Size
}

// EndPass forgets the current pass.
func (s *State) EndPass() {
	s.Seen.reset()
	s.Regions.reset()
	if len(s.left) > 0 {
		s.left = Recycle(s.left)
	}
	s.Overlap, s.Again, s.Err, s.At = false, false, nil, nil
}

// Forget drops what earlier passes have learned.
func (s *State) Forget() { s.Blocks, s.travels = nil, nil }
