package threadpool

import (
	"context"
	"iter"
	"sync"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// The stages of a pipeline share one goroutine: each runs inside the yield of the one before. So
// while the first waits for a live source, the others can go on only if it calls them. All that it
// has of the next one is that yield function, by which it finds the stage here.

// A stage is a Pipe that is reading its source, whatever its types.
type stage interface {
	// goOnDuring yields results until r has its outcome, and reports whether more items are wanted.
	goOnDuring(r *reading) bool
}

var stages sync.Map // the address of a yield function's closure → stage

// stageBehind returns the stage that yield belongs to, or nil if it is any other loop's.
func stageBehind[R any](yield func(R, error) bool) stage {
	found, _ := stages.Load(layout.WordsOf(yield).Data)
	next, _ := found.(stage)
	return next
}

// asStage returns items in a form that lets stageBehind find s.
func (s *stream[A, R]) asStage(items iter.Seq2[A, error]) iter.Seq2[A, error] {
	return func(yield func(A, error) bool) {
		key := layout.WordsOf(yield).Data
		stages.Store(key, s)
		defer stages.Delete(key)
		items(yield)
	}
}

// endWithReader is for a stage that a later one reads as a live source, and so cannot reach through
// yield. It makes the stage's waits end when that one does.
func (s *stream[A, R]) endWithReader() (release func()) {
	wanted := await.WantedOf(park.Current())
	if wanted == nil {
		return func() {}
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(s.ctx)
	stop := context.AfterFunc(wanted, cancel)
	return func() {
		stop()
		cancel()
	}
}

func (s *stream[A, R]) goOnDuring(r *reading) bool {
	if s.err == nil {
		s.err = s.yieldDuring(r)
	}
	return s.err == nil
}
