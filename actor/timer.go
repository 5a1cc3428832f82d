package actor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/resolver"
)

// TellAfter copies msg now, and tells it to the actor after d.
//
// The timer ends, and the message is not sent, if stop is called or the actor stops
// first. A timer that an actor sets also ends with that actor's instance, so a
// constructor can set one on every restart.
func (r *Ref[M, R]) TellAfter(d time.Duration, msg M) (stop func(), err error) {
	return r.schedule(d, msg, false)
}

// TellEvery is TellAfter, repeated with a fresh copy each time. Ticks that come due
// while one is waiting for room in the mailbox are skipped.
func (r *Ref[M, R]) TellEvery(interval time.Duration, msg M) (stop func(), err error) {
	if interval <= 0 {
		return nil, fmt.Errorf("actor: interval of %v; use a positive one", interval)
	}
	return r.schedule(interval, msg, true)
}

func (r *Ref[M, R]) schedule(d time.Duration, msg M, repeat bool) (stop func(), err error) {
	if !r.valid() {
		return nil, errNoRef
	}
	p := &r.process
	if p.queue.Closed() {
		return nil, p.stoppedError()
	}
	msg, receipt, err := p.messages.Copy(msg)
	if err != nil {
		return nil, err
	}
	if repeat && receipt != nil {
		receipt.Undo()
		return nil, fmt.Errorf("actor: a repeated message cannot hold a State: %w", resolver.ErrMoved)
	}

	resolver.Relay(receipt)
	ctx := context.Background()
	if m := mailbox.Current(); nodeIn(m) != nil {
		ctx = m.Context()
	}
	ctx, cancel := context.WithCancel(ctx)
	t := &timer{due: park.Now() + d, withTarget: park.Link{Waker: park.WakerFunc(cancel)}}
	p.done.Notify(&t.withTarget)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Timer = time.AfterFunc(d, func() {
		if ctx.Err() != nil || p.send(ctx, msg, nil, true) != nil || !repeat {
			cancel()
			resolver.Abandon(receipt) // a send that is given up hands a State back
			return
		}
		t.again(ctx, d)
	})
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.Stop()
		p.done.Unwatch(&t.withTarget)
		resolver.Abandon(receipt)
	})
	return cancel, nil
}

type timer struct {
	withTarget park.Link // ends the timer when its target stops

	mu sync.Mutex // guards the rest
	*time.Timer
	due time.Duration
}

// again sets the timer for the next multiple of interval that is still to come.
func (t *timer) again(ctx context.Context, interval time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Err() == nil {
		t.Reset(interval - (park.Now()-t.due)%interval)
	}
}
