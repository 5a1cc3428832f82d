// Package await waits for outcomes: one, or the next of several.
//
// A wait has three steps. A pool's worker first runs the task that it waits for, if that
// is still queued (inline.go). Then the wait spins, and then it sleeps (package park).
package await

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
)

// Until returns nil once latch is open, or else why the wait ended first. source is
// whatever will open it, or nil. A wait whose context has ended fails even if the latch
// has opened since.
func Until(ctx context.Context, latch *promise.Latch, source deadlock.Source, rank deadlock.Rank) error {
	if latch.Ready() {
		return nil
	}
	if err := park.Reason(ctx); err != nil {
		return err
	}
	caller := park.Current()
	offer(ctx, caller, source, InlineAlways)
	if latch.Ready() || spin(caller, latch, source) {
		return park.Reason(ctx)
	}
	for {
		if err := sleep(ctx, caller, latch, source, rank); err != nil || latch.Ready() {
			return err
		}
	}
}

// Stop is Until for a stop or a change that goes on without the caller. If that is itself
// waiting for the caller, Stop returns nil at once.
func Stop(ctx context.Context, latch *promise.Latch, source deadlock.Source, rank deadlock.Rank) error {
	err := Until(ctx, latch, source, rank)
	if errors.Is(err, deadlock.Err) && ctx.Err() == nil {
		return nil
	}
	return err
}

// Outlast is Until for a caller that cannot go on before the latch opens. Another wait in
// a cycle gives way instead.
func Outlast(latch *promise.Latch, source deadlock.Source) {
	for !latch.Ready() {
		_ = Until(context.Background(), latch, source, deadlock.ForChild) // it fails only in a cycle
	}
}

// A pinnedSource is a source whose work may run on a pinned thread.
type pinnedSource interface{ Spinner() *park.Spinner }

func spin(caller *park.Caller, goal park.Goal, source deadlock.Source) bool {
	pinned, ok := source.(pinnedSource)
	return ok && caller.MaySpin() && pinned.Spinner().Spin(goal)
}

// A watchable is a goal that wakes its watchers.
type watchable interface {
	park.Goal
	Watch(*park.Link) bool
	Unwatch(*park.Link)
}

// sleep sleeps once. Nil does not mean that goal is ready.
func sleep(ctx context.Context, caller *park.Caller, goal watchable, source deadlock.Source, rank deadlock.Rank) error {
	w := park.NewWaiter(caller)
	if !goal.Watch(&w.Link) {
		return park.Reason(ctx)
	}
	var turn *Turn
	if inliner, ok := source.(Inliner); ok && caller != nil {
		w.CanHelp = func() bool {
			job, _ := inliner.Queued(caller, 0)
			return job != nil
		}
		// An actor may be waiting for one of its own callbacks, which nobody else can run.
		if turn = TurnOf(caller, false); turn != nil {
			if turn.setSleeper(w); turn.countDue() > 0 && w.CanHelp() {
				w.Wake()
			}
		}
	}
	err := w.Sleep(ctx, goal, source, rank)
	if !w.WokenByList() {
		goal.Unwatch(&w.Link)
	}
	w.Release()
	if turn != nil {
		turn.setSleeper(nil)
	}
	if err == deadlock.ErrHelp || err == nil && turn != nil && turn.countDue() > 0 { //nolint:errorlint // never wrapped
		offer(ctx, caller, source, InlineOnDeadlock)
		return park.Reason(ctx)
	}
	return err
}
