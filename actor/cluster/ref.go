package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"weak"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
)

// This file makes a route the target of an *actor.Ref.

type routeKey struct {
	refType reflect.Type
	to      actorID
}

// refTo returns the one Ref of the given type to an actor. It is one so that order holds, and
// so that Refs can be compared.
func (m *Member) refTo(refType reflect.Type, to actorID, mailboxSize int) any {
	key := routeKey{refType, to}
	for {
		known, ok := m.routes.Load(key)
		if !ok {
			r := &route{member: m, to: to}
			r.window.Init(mailboxSize+1, elsewhere{r})
			r.ref = remoteref.NewRef(refType, r, mailboxSize)
			pointer := weak.Make(r)
			if known, ok = m.routes.LoadOrStore(key, pointer); !ok {
				runtime.AddCleanup(r, forgetRoute, routeEntry{weak.Make(m), key, pointer})
				return r.ref
			}
		}
		if r := known.(weak.Pointer[route]).Value(); r != nil {
			return r.ref
		}
		m.routes.CompareAndDelete(key, known)
	}
}

// A routeEntry is a route's place in Member.routes. It must not keep the route alive, as the
// member might.
type routeEntry struct {
	member weak.Pointer[Member]
	key    routeKey
	route  weak.Pointer[route]
}

func forgetRoute(e routeEntry) {
	if m := e.member.Value(); m != nil {
		m.routes.CompareAndDelete(e.key, e.route)
	}
}

// Send implements remoteref.Target, as do the exported methods after it.
func (r *route) Send(ctx context.Context, out remoteref.Outgoing, block bool) error {
	msg := messages.Get().(*message)
	msg.kind, msg.ctx, msg.handles.member = recTell, out.Context, r.member
	var err error
	if msg.value, err = msg.handles.encode(msg.inline[:0], out.Value); err != nil {
		return err
	}
	if out.Asker != nil {
		msg.kind, msg.request = recAsk, &request{asker: out.Asker, ctx: out.Context}
	}
	if err = r.window.Push(ctx, struct{}{}, block); err == nil {
		if err = r.enqueue(msg); err != nil {
			r.window.TryPop(new(struct{}))
		}
	} else if errors.Is(err, queue.ErrFull) {
		err = actor.ErrMailboxFull
	}
	if err != nil {
		msg.handles.undo()
	}
	return err
}

func (r *route) Len() int       { return r.window.Len() }
func (r *route) String() string { return r.to.String() }

func (r *route) Stop(now bool) (*promise.Outcome, deadlock.Source) {
	outcome, kind := new(promise.Outcome), recStop
	if now {
		kind = recStopNow
	}
	return outcome, r.control(kind, stopAsker{r, outcome, r.watched.Load()})
}

func (r *route) Watch() *promise.Outcome {
	r.mu.Lock()
	life := r.life
	fresh := life == nil || life.Ready() && r.stopped == nil
	if fresh {
		life = new(promise.Outcome)
		r.life = life
	}
	r.mu.Unlock()
	if fresh {
		r.control(recWatch, stopAsker{r, life, nil})
		r.watched.Store(life)
	}
	return life
}

func (r *route) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life == nil {
		return nil
	}
	return r.life.Err()
}

func (r *route) Local() any {
	if s := r.member.slotOf(r.to); s != nil {
		if instance := s.running(); instance != nil {
			return instance.Ref()
		}
	}
	return nil
}

// control sends a request that takes no room in the actor's mailbox. Its answer, which comes
// when the actor has stopped, goes to a.
func (r *route) control(kind transport.Kind, a stopAsker) *request {
	sent := &request{asker: a, route: r, endless: kind == recWatch}
	msg := &message{kind: kind, ctx: context.Background(), request: sent}
	if err := r.enqueue(msg); errors.Is(err, actor.ErrStopped) && !errors.Is(err, ErrMemberLost) {
		a.outcome.Settle(nil)
	} else if err != nil {
		a.outcome.Settle(err)
	}
	return sent
}

// A stopAsker waits for word that an actor has stopped. The reply is the cause.
type stopAsker struct {
	route   *route
	outcome *promise.Outcome
	// after is nil, or the outcome of a watch that was sent earlier. A Stop that succeeded before that
	// would let the next Watch take the old instance for the new one.
	after *promise.Outcome
}

func (stopAsker) NewReply() any               { return new(error) }
func (stopAsker) SentAs(remoteref.Request)    {}
func (a stopAsker) Outcome() *promise.Outcome { return a.outcome }

func (a stopAsker) Settle(cause any, err error) {
	if err == nil {
		err = *cause.(*error)
		a.route.mu.Lock()
		a.route.noteStopped(a.route.to.stoppedError(err))
		a.route.mu.Unlock()
	}
	if err == nil && a.after != nil {
		a.after.Notify(&park.Link{Waker: park.WakerFunc(func() { a.outcome.Settle(nil) })})
	} else {
		a.outcome.Settle(err)
	}
}

// noteStopped has later messages refused with err, if the actor cannot start again. mu is held.
func (r *route) noteStopped(err error) {
	if r.to.exported() && r.stopped == nil && errors.Is(err, actor.ErrStopped) {
		r.stopped = err
		go r.endTimers() // whose lock is taken before mu
	}
}

// stoppedError is what a message gets if the actor has stopped, for a cause that may be nil.
func (a actorID) stoppedError(cause error) error {
	if cause != nil {
		return fmt.Errorf("%w: %s failed: %w", actor.ErrStopped, a, cause)
	}
	return fmt.Errorf("%w: %s takes no more messages", actor.ErrStopped, a)
}
