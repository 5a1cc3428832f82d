package deepcopy

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/walk"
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

var movers sync.Map // from reflect.Type to mover

func moverOf(t reflect.Type) mover {
	move, _ := movers.Load(t)
	return move.(mover)
}

// RegisterMover makes transfers replace each non-nil *T, where T is a named type
// that is not generic, by the pointer that move returns. One transfer calls move
// once for each distinct pointer. An error from move refuses the transfer, and a
// transfer that is refused undoes the effects of its earlier moves. The effect
// may be nil. Call it from an init function.
func RegisterMover[T any](move func(src *T) (dst *T, effect Effect, err error)) {
	movers.Store(reflect.TypeFor[T](), mover(func(src unsafe.Pointer) (unsafe.Pointer, Effect, error) {
		dst, effect, err := move((*T)(src))
		return unsafe.Pointer(dst), effect, err
	}))
	rules.RegisterMove[T]()
}

// RegisterRefusal makes transfers refuse the named type T, every struct whose
// first field is (recursively) a T, and non-nil pointers to these. The error
// names the outermost such type. Call it from an init function.
func RegisterRefusal[T any](why, fix string) {
	rules.RegisterRefusal[T](rules.Reason{Why: why, Instead: fix})
}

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
	if src == nil || w.replace == replaceInTrial {
		return nil
	}
	outcome, ok := w.moves.done[src]
	if !ok {
		dst, effect, err := o.move(src)
		if err == nil && effect != nil {
			w.moves.pending.effects = append(w.moves.pending.effects, effect)
		}
		outcome = moveOutcome{dst, err}
		walk.Put(&w.moves.done, src, outcome)
	}
	if outcome.err != nil {
		w.Fail(&rules.Refusal{Type: o.typ, Reason: "it cannot move", Err: outcome.err})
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
		l.done = walk.RecycleMap(l.done)
		l.pending.Undo()
	}
}
