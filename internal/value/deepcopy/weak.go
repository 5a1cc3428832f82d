package deepcopy

import (
	"unsafe"
	"weak"

	"github.com/cloister-go/cloister/internal/value/walk"
)

// A weak reference survives only if strong references bring its whole target
// along, which is known once a pass has followed them all. Until then it waits.

// A weakTarget is a pointer, with the plan of its pointer type.
type weakTarget heldValue

func (t weakTarget) memory() walk.Target {
	return walk.Target{Data: t.data, Size: t.plan.Go.Elem().Size()}
}

// A waiter runs reached if its target turns out to travel.
type waiter struct {
	target  weakTarget
	reached func()
	at      *walk.Step
}

// fillWeak copies a weak.Pointer. It may sit in a map key or in some other
// place that cannot be patched later, so the pass that finds its target
// travelling leaves it nil, and asks for another.
func (w *walker) fillWeak(p *plan, dst, src unsafe.Pointer) {
	// A weak pointer is a handle on an address, whatever its type argument.
	target := weakTarget{p, unsafe.Pointer((*weak.Pointer[byte])(src).Value())}
	switch {
	case target.data == nil:
	case p.flat || p.only(opLock) || w.Revived(target.memory()):
		*(*weak.Pointer[byte])(dst) = weak.Make((*byte)(w.copyWord(p, target.data)))
	default:
		w.await(target, func() {
			w.copyWord(p, target.data) // finds out whether it overlaps anything
			w.Revive(target.memory())
		})
	}
}

// WhenReached calls fill with the copy of key if, and once, the transfer reaches
// key through strong references. What fill copies can make more keys reachable.
// The Scope given to fill is valid until fill returns.
func WhenReached[K any](s *Scope, key *K, fill func(s *Scope, key *K) error) {
	w, p := s.walker(), For[*K]().plan
	w.await(weakTarget{p, unsafe.Pointer(key)}, func() {
		keyCopy := (*K)(w.copyWord(p, unsafe.Pointer(key)))
		w.inScope(p.Go, func(s *Scope) error { return fill(s, keyCopy) })
	})
}

func (w *walker) await(target weakTarget, reached func()) {
	w.waiters = append(w.waiters, waiter{target, reached, w.At})
}

// missing returns the first address of t that the pass has not reached, and
// whether there is one. A target that crosses as itself is always reached.
func (w *walker) missing(t weakTarget) (uintptr, bool) {
	if t.plan.only(opMove) {
		_, moved := w.moves.done[t.data]
		return uintptr(t.data), !moved
	}
	first, missing := w.Missing(t.memory())
	return first, missing && !t.plan.flat && !t.plan.only(opLock)
}

// settleWeak runs every waiter whose target travels. One that has to keep
// waiting is filed under an address it lacks, and looked at again only when a
// new region comes near that, so a chain of entries settles in linear time.
func (w *walker) settleWeak() {
	const granule = 256
	parked := map[uintptr][]waiter{}
	for next := w.Regions.Len(); len(w.waiters) > 0 && w.Err == nil; {
		batch := w.waiters
		w.waiters = nil
		for _, wt := range batch {
			if address, missing := w.missing(wt.target); missing {
				parked[address/granule] = append(parked[address/granule], wt)
			} else if w.Err == nil {
				w.At = wt.at
				wt.reached()
				w.drain(0)
			}
		}
		for ; next < w.Regions.Len() && len(parked) > 0; next++ {
			lo, hi := w.Regions.At(next).Span()
			for g := lo / granule; g*granule < hi; g++ {
				w.waiters = append(w.waiters, parked[g]...)
				delete(parked, g)
			}
		}
	}
}
