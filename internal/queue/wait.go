package queue

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
)

// A Consumer is what those who wait on a queue know of whoever empties it.
type Consumer interface {
	// Stuck reports whether it will never make room.
	deadlock.Source
	// Includes reports whether c, which may be nil and is calling with ctx, is the consumer or a
	// part of it.
	Includes(ctx context.Context, c *park.Caller) bool
	// Spinner returns nil if spinning never pays.
	Spinner() *park.Spinner
}

// Push adds v. If the queue is full it waits, which is all that ctx bounds, or returns
// ErrFull if block is false. A push that would wait for itself, directly or through a
// cycle, goes in over the limit.
func (q *Queue[T]) Push(ctx context.Context, v T, block bool) error {
	return q.PushAhead(ctx, v, block, false)
}

// PushAhead is a Push that, if urgent, waits for room ahead of the others.
func (q *Queue[T]) PushAhead(ctx context.Context, v T, block, urgent bool) error {
	if err := q.TryPush(v, Bounded); err != ErrFull || !block { //nolint:errorlint // never wrapped
		return err
	}
	return q.pushWhenRoom(ctx, v, urgent)
}

func (q *Queue[T]) pushWhenRoom(ctx context.Context, v T, urgent bool) error {
	caller := park.Current()
	if q.consumer.Includes(ctx, caller) {
		return q.TryPush(v, Overflow)
	}
	defer func() {
		if q.room.Unattended() && (*roomGoal[T])(q).Ready() {
			q.room.Notify()
		}
	}()
	for again := urgent; ; again = true {
		mode := Bounded
		switch err := q.await(ctx, caller, &q.room, (*roomGoal[T])(q), q.consumer, again); {
		case err == nil:
		case ctx.Err() == nil && errors.Is(err, deadlock.Err):
			mode = Overflow
		default:
			return err
		}
		if err := q.TryPush(v, mode); err != ErrFull { //nolint:errorlint // never wrapped
			return err
		}
	}
}

// ProducerWaits reports whether a producer is asleep for room, or has been woken and has yet to run.
func (q *Queue[T]) ProducerWaits() bool { return q.room.Members() > 0 }

// Pop moves the first item to *dst. If the queue is empty it waits, or returns ErrEmpty
// if block is false. It returns ErrClosed once a closed queue has drained.
func (q *Queue[T]) Pop(ctx context.Context, dst *T, block bool) error {
	err := q.take(dst)
	if err != ErrEmpty || !block { //nolint:errorlint // never wrapped
		return err
	}
	defer q.PassOn()
	caller := park.Current()
	for again := false; err == ErrEmpty; again = true { //nolint:errorlint // never wrapped
		if err = q.await(ctx, caller, &q.Items, (*itemGoal[T])(q), nil, again); err == nil {
			err = q.take(dst)
		}
	}
	return err
}

func (q *Queue[T]) take(dst *T) error {
	closed := q.Closed() // first, since no push follows it
	switch {
	case q.TryPop(dst):
		return nil
	case closed:
		return ErrClosed
	}
	return ErrEmpty
}

func (q *Queue[T]) await(ctx context.Context, caller *park.Caller, line *park.WaitQueue, goal park.Goal, source deadlock.Source, again bool) error {
	if caller.MaySpin() && line.Spin(q.consumer.Spinner(), goal) {
		return park.Reason(ctx)
	}
	// Threads that are woken together tend to be put on one core. That is worth it only in a
	// diverted queue, whose items may each need a certain consumer.
	if line == &q.room && q.Parallel > 1 && (q.consumer.Spinner() == nil || q.Diverted()) {
		q.Items.WakeN(q.Parallel)
	}
	return line.Sleep(ctx, caller, goal, source, deadlock.ForRoom, again)
}

type roomGoal[T any] Queue[T]

func (g *roomGoal[T]) Ready() bool {
	q := (*Queue[T])(g)
	return int64(q.Len()) < q.limit.Load() // which Close makes huge
}

type itemGoal[T any] Queue[T]

func (g *itemGoal[T]) Ready() bool {
	q := (*Queue[T])(g)
	return q.HasItem() || q.Closed()
}

// Anyone is the Consumer of a queue that anybody may pop from.
type Anyone struct{ spinner park.Spinner }

// Stuck returns false.
func (*Anyone) Stuck(*deadlock.Search) bool { return false }

// Includes returns false.
func (*Anyone) Includes(context.Context, *park.Caller) bool { return false }

// Spinner implements Consumer.
func (a *Anyone) Spinner() *park.Spinner { return &a.spinner }
