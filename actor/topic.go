package actor

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var errNoTopic = errors.New("actor: nil Topic; make one with NewTopic")

// topicPatience is how long Publish waits for room.
const topicPatience = time.Second

// A Topic sends each message to all the actors that have subscribed to it. It is safe for
// concurrent use, and sent to another thread it is the same Topic there.
type Topic[M any] struct {
	_        rules.Handle
	snapshot atomic.Pointer[[]*subscriber[M]] // nil after a change

	mu          sync.Mutex // guards the rest
	subscribers list.List  // of *subscriber[M], oldest first
	places      map[*node]*list.Element
}

type subscriber[M any] struct {
	*node
	send    func(ctx context.Context, msg M, block bool) error
	lagging atomic.Bool // Publish has given up on it, and it has yet to catch up
	cancel  func()
}

// NewTopic returns a Topic with no subscribers.
func NewTopic[M any]() *Topic[M] { return new(Topic[M]) }

// Subscribe has r told what is published on t, until cancel is called or r stops. That holds
// through restarts. An actor that subscribes again, as a constructor would, still has the one
// subscription.
func Subscribe[M, R any](t *Topic[M], r *Ref[M, R]) (cancel func(), err error) {
	switch {
	case t == nil:
		return nil, errNoTopic
	case !r.valid():
		return nil, errNoRef
	case r.process.closed():
		return nil, r.process.stoppedError()
	}
	p, ending := &r.process, r.process.ending()
	s := &subscriber[M]{node: &p.node, send: func(ctx context.Context, msg M, block bool) error {
		if mayHaveSpan(ctx) {
			return p.send(ctx, msg, traced[R](ctx), block)
		}
		return p.send(ctx, msg, nil, block)
	}}
	stopped := &park.Link{Waker: park.WakerFunc(func() { t.remove(s) })}
	s.cancel = func() {
		t.remove(s)
		ending.Unwatch(stopped)
	}
	if existing := t.add(s); existing != s {
		return existing.cancel, nil
	}
	ending.Notify(stopped)
	return s.cancel, nil
}

// add returns the actor's subscription, which is s unless it had one.
func (t *Topic[M]) add(s *subscriber[M]) *subscriber[M] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if place := t.places[s.node]; place != nil {
		return place.Value.(*subscriber[M])
	}
	if t.places == nil {
		t.places = map[*node]*list.Element{}
	}
	t.places[s.node] = t.subscribers.PushBack(s)
	t.snapshot.Store(nil)
	return s
}

func (t *Topic[M]) remove(s *subscriber[M]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if place := t.places[s.node]; place != nil && place.Value == s {
		t.subscribers.Remove(place)
		delete(t.places, s.node)
		t.snapshot.Store(nil)
	}
}

func (t *Topic[M]) current() []*subscriber[M] {
	if all := t.snapshot.Load(); all != nil {
		return *all
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make([]*subscriber[M], 0, t.subscribers.Len())
	for place := t.subscribers.Front(); place != nil; place = place.Next() {
		all = append(all, place.Value.(*subscriber[M]))
	}
	t.snapshot.Store(&all)
	return all
}

// Len returns the number of subscribers.
func (t *Topic[M]) Len() int {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.subscribers.Len()
}

// Publish tells each subscriber its own copy of msg. Messages from one publisher arrive in order.
//
// Subscribers that have room get it first. Publish then waits for those that are full, until ctx
// ends and for at most a second. One that stays full that long is not waited for again until its
// mailbox is half empty. For each subscriber that misses the message, its dead letter handler gets
// a copy, and Publish returns an error that names it and matches [ErrMailboxFull]. One that
// has begun to stop gets only what its descendants publish.
func (t *Topic[M]) Publish(ctx context.Context, msg M) (err error) {
	switch {
	case t == nil:
		return errNoTopic
	case ctx == nil:
		return park.ErrNilContext
	}
	mailbox.WakeTogether(func() { err = publish(ctx, t.current(), msg) })
	return err
}

func publish[M any](ctx context.Context, subscribers []*subscriber[M], msg M) error {
	var full []*subscriber[M]
	var errs []error
	for _, s := range subscribers {
		if s.lagging.Load() && s.backlog() <= s.typed().capacity()/2 {
			s.lagging.Store(false)
		}
		switch err := s.send(ctx, msg, false); {
		case err == nil || errors.Is(err, ErrStopped):
		case !errors.Is(err, ErrMailboxFull) && s.target() != nil:
			errs = append(errs, err) // it cannot go to that member of a cluster
		case !errors.Is(err, ErrMailboxFull):
			return errors.Join(append(errs, err)...) // it cannot be copied
		case s.lagging.Load():
			errs = append(errs, s.miss(ctx, msg))
		default:
			full = append(full, s)
		}
	}
	if len(full) == 0 {
		return errors.Join(errs...)
	}

	patient, cancel := context.WithTimeout(ctx, topicPatience)
	defer cancel()
	for _, s := range full {
		if err := s.send(patient, msg, true); err != nil && !errors.Is(err, ErrStopped) {
			s.lagging.Store(ctx.Err() == nil)
			errs = append(errs, s.miss(ctx, msg))
		}
	}
	return errors.Join(errs...)
}

// miss makes msg a dead letter of the subscriber's, and returns why.
func (s *subscriber[M]) miss(ctx context.Context, msg M) error {
	why := fmt.Errorf("actor: %s has missed a message of a Topic: %w", s.node, ErrMailboxFull)
	if err := park.Reason(ctx); err != nil {
		why = fmt.Errorf("%w: %w", why, err)
	}
	s.deadLetter(copyOrNil(msg), why)
	return why
}
