package queue

import (
	"context"
	"time"

	"github.com/cloister-go/cloister/internal/wait"
)

// Push adds v, waiting while the queue is full. party is the caller. A push
// that would close a cycle of waits goes in over the limit.
func (q *Queue[T]) Push(ctx context.Context, party *wait.Party, v T) error {
	defer q.passOnRoom()
	await := q.room.Wait
	if q.Unpinned {
		await = q.room.Park
	}
	for again := false; ; again = true {
		mode := Bounded
		switch err := await(ctx, party, (*roomGoal[T])(q), wait.ForRoom, again); {
		case wait.CutShort(ctx, err):
			mode = Overflow
		case err != nil:
			return err
		}
		if err := q.TryPush(v, mode); err != ErrFull { //nolint:errorlint // never wrapped
			return err
		}
	}
}

func (q *Queue[T]) passOnRoom() {
	if q.room.Unattended() && q.hasRoom() {
		q.room.Notify()
	}
}

func (q *Queue[T]) hasRoom() bool { return q.Len() < q.Limit() }

// Take moves the first item to *dst without waiting, or returns ErrEmpty, or
// ErrClosed once a closed queue has drained.
func (q *Queue[T]) Take(dst *T) error {
	for closed := false; !q.TryPop(dst); closed = true {
		if !q.Closed() {
			return ErrEmpty
		}
		if closed && !q.HasItem() {
			return ErrClosed
		}
	}
	return nil
}

// Pop is Take, waiting while the queue is empty. party is the caller.
func (q *Queue[T]) Pop(ctx context.Context, party *wait.Party, dst *T) error {
	defer q.PassOn()
	for again := false; ; again = true {
		if err := q.Items.Wait(ctx, party, (*itemGoal[T])(q), wait.ForReply, again); err != nil {
			return err
		}
		if err := q.Take(dst); err != ErrEmpty { //nolint:errorlint // never wrapped
			return err
		}
	}
}

// AwaitItem parks the only consumer, without spinning, until it is worth looking.
func (q *Queue[T]) AwaitItem() {
	_ = q.Items.Park(context.Background(), nil, (*itemGoal[T])(q), wait.ForReply, false)
}

type roomGoal[T any] Queue[T]

func (g *roomGoal[T]) Ready() bool {
	q := (*Queue[T])(g)
	return q.hasRoom() || q.Closed()
}

func (g *roomGoal[T]) Crowded(waited time.Duration) bool {
	return g.owner != nil && g.owner.Crowded(waited)
}

func (g *roomGoal[T]) Stuck(stuck wait.Probe) bool { return g.owner != nil && g.owner.Stuck(stuck) }

type itemGoal[T any] Queue[T]

func (g *itemGoal[T]) Ready() bool {
	q := (*Queue[T])(g)
	return q.HasItem() || q.Closed()
}

func (g *itemGoal[T]) Crowded(time.Duration) bool { return false }

func (g *itemGoal[T]) Stuck(wait.Probe) bool { return false }
