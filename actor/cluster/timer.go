package cluster

import (
	"context"
	"sync"
	"weak"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/transport"
)

// A timerMessage is what a timer on a route's Ref sends. It is a remoteref.TimerMessage.
//
// The actor gets it as a Tell, but between the members it is a request. The answer says that it has
// been handled, and a Cancel has the actor skip it, even in its stash.
type timerMessage struct {
	route   *route
	kind    transport.Kind
	ctx     context.Context // ends when it is recalled, so that the route does not send it after that
	cancel  context.CancelCauseFunc
	value   []byte
	handles exporter

	mu   sync.Mutex // guards last; taken before the route's
	last *request   // nil until it has been sent
}

// NewTimerMessage implements remoteref.Target.
func (r *route) NewTimerMessage(value any, repeats bool) (_ remoteref.TimerMessage, err error) {
	r.mu.Lock()
	err = r.refusal()
	if r.mu.Unlock(); err != nil {
		return nil, err
	}
	t := &timerMessage{route: r, kind: recTimer, handles: exporter{member: r.member}}
	if t.value, err = t.handles.encode(nil, value); err != nil {
		return nil, err
	}
	if repeats {
		t.kind = recTick
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t, nil
}

func (t *timerMessage) Send() *promise.Outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	over := new(timerAsker)
	sent := &request{asker: over, ctx: t.ctx, endless: true}
	if t.ctx.Err() != nil || t.route.enqueue(&message{kind: t.kind, ctx: t.ctx, value: t.value, handles: t.handles, request: sent}) != nil {
		return nil
	}
	t.last = sent
	return over.Outcome()
}

func (t *timerMessage) Recall() *promise.Outcome {
	abandoned := remoteref.Abandonment{Err: resolver.ErrAbandoned}
	t.mu.Lock()
	t.cancel(abandoned)
	last := t.last
	t.mu.Unlock()
	if last == nil {
		t.handles.abandon(abandoned)
	} else if outcome := last.asker.Outcome(); !outcome.Ready() && last.Recall() {
		return outcome
	}
	return nil
}

func (r *route) endTimers() { remoteref.ActorOf(r.ref).EndTimers() }

// endTimers follows the member's end.
func (m *Member) endTimers() {
	for _, known := range m.routes.Range {
		if r := known.(weak.Pointer[route]).Value(); r != nil {
			r.endTimers()
		}
	}
}

// A timerAsker waits for word that a timer's message has been handled, or will not be.
type timerAsker promise.Outcome

func (*timerAsker) NewReply() any               { return new(struct{}) }
func (*timerAsker) SentAs(remoteref.Request)    {}
func (a *timerAsker) Outcome() *promise.Outcome { return (*promise.Outcome)(a) }
func (a *timerAsker) Settle(_ any, err error)   { a.Outcome().Settle(err) }
