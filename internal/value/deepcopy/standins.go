package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/standin"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// An error that cannot be copied arrives as a stand-in. A transfer first hopes
// that it has no such error. If it is refused after meeting errors that it had to
// copy, it starts again and replaces more of them.

// A replacement says which of the errors that have to be copied are replaced.
type replacement uint8

const (
	replaceNone    replacement = iota
	replaceRefused             // those whose trial copy is refused
	replaceAll                 // for what a trial cannot show, such as a move that fails
	// In a trial, other errors are passed over: each will have a trial of its own.
	replaceInTrial
)

// copyError returns the copy of the error in v, an interface of type static.
func (w *walker) copyError(static reflect.Type, p *plan, v layout.Interface) layout.Interface {
	if !p.plain && w.keepsIdentity(p, v.Data) {
		return v
	}
	if !p.plain && (static == layout.ErrorType || layout.ErrorType.Implements(static)) {
		w.copiedErrors = true
		if w.replace == replaceInTrial {
			return v
		}
		if w.replace != replaceNone {
			if standIn := w.standInFor(heldValue{p, v.Data}); standIn != nil {
				slot := reflect.New(static)
				slot.Elem().Set(reflect.ValueOf(standIn))
				return *(*layout.Interface)(slot.UnsafePointer())
			}
		}
	}
	v.Data = w.copyHeld(p, v.Data)
	return v
}

// standInFor returns the stand-in for an error, or nil if it is to be copied.
func (w *walker) standInFor(v heldValue) error {
	standIn, decided := w.standIns[v]
	if decided {
		return standIn
	}
	if w.replace == replaceRefused && w.canCopy(v) {
		walk.Put(&w.standIns, v, nil)
		return nil
	}
	err := v.plan.Box(v.data).(error)
	causes := standin.Causes(err, nil)
	copies := make([]error, len(causes))
	standIn = standin.New(w.copyText(standin.Text(err)), copies, w.matcherLike(err, v))
	walk.Put(&w.standIns, v, standIn)
	if len(causes) > 0 {
		w.schedule(For[error]().plan, unsafe.Pointer(&copies[0]), unsafe.Pointer(&causes[0]), len(causes))
	}
	return standIn
}

// canCopy makes a trial copy of an error, which moves nothing. One trial goes on
// until it is refused, so what many errors refer to is not copied for each.
func (w *walker) canCopy(v heldValue) bool {
	if w.trial == nil {
		w.trial = walkers.Get().(*walker)
	}
	trial := w.trial
	trial.replace, trial.recopy, trial.receivers = replaceInTrial, w.recopy, w.receivers
	trial.copyHeld(v.plan, v.data)
	if trial.drain(0); trial.Err != nil {
		w.endTrial()
	}
	return w.trial != nil
}

func (w *walker) endTrial() {
	if w.trial != nil {
		w.trial.release()
		w.trial = nil
	}
}

// matcherLike returns an error of err's type with only its numbers and strings,
// which is what an Is method mostly looks at. It returns nil if there is no method.
func (w *walker) matcherLike(err error, v heldValue) error {
	if _, ok := err.(standin.Matcher); !ok {
		return nil
	}
	body := errorBody(v.plan)
	if body.Direct && body == v.plan {
		return v.plan.Box(nil).(error)
	}
	like := w.heap.New(&body.Type, 1)
	for i := range body.ops {
		if body.ops[i].plain() {
			w.execute(body.ops[i:i+1], like, v.data)
		}
	}
	return v.plan.Box(like).(error)
}
