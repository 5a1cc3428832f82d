package graph

import (
	"slices"
	"unsafe"
)

// An Effect is a change that a mover made on the sender's side.
type Effect interface {
	// Undo reverts the change, because the copy will never be delivered.
	Undo()
}

// A Receipt lists the effects of one successful transfer. A nil Receipt is
// valid, and lists none.
type Receipt struct{ effects []Effect }

// Effects returns the effects in the order they were made.
func (r *Receipt) Effects() []Effect {
	if r == nil {
		return nil
	}
	return r.effects
}

// Undo reverts the effects, last first, and forgets them. Call it when the copy
// is dropped before the other side has seen it.
func (r *Receipt) Undo() {
	if r == nil {
		return
	}
	effects := r.effects
	r.effects = nil
	for _, effect := range slices.Backward(effects) {
		effect.Undo()
	}
}

type mover func(src unsafe.Pointer) (dst unsafe.Pointer, effect Effect, err error)

// A moveLog remembers the outcome of each move across the passes of a transfer.
type moveLog struct {
	done    map[unsafe.Pointer]moveOutcome
	pending Receipt
}

type moveOutcome struct {
	dst unsafe.Pointer
	err error
}

func (w *walker) move(o *op, src unsafe.Pointer) unsafe.Pointer {
	if src == nil {
		return nil
	}
	outcome, ok := w.moves.done[src]
	if !ok {
		dst, effect, err := o.move(src)
		if err == nil && effect != nil {
			w.moves.pending.effects = append(w.moves.pending.effects, effect)
		}
		outcome = moveOutcome{dst, err}
		put(&w.moves.done, src, outcome)
	}
	if outcome.err != nil {
		w.fail(&Error{Type: o.typ, Reason: "it cannot move", Err: outcome.err})
		return nil
	}
	return outcome.dst
}

// commit hands the effects over to the caller.
func (l *moveLog) commit() *Receipt {
	if len(l.pending.effects) == 0 {
		return nil
	}
	receipt := l.pending
	l.pending = Receipt{}
	return &receipt
}

// abort undoes the effects that were not committed, and empties the log.
func (l *moveLog) abort() {
	if len(l.done) > 0 {
		l.done = recycleMap(l.done)
		l.pending.Undo()
	}
}
