package link

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Why a link ends.
var (
	ErrHungUp   = errors.New("the peer closed the connection")
	ErrSilent   = errors.New("the peer stopped answering")
	ErrProtocol = errors.New("the peer does not speak Cloister's protocol")
)

// A Link is an ordered stream of records to and from one peer.
type Link struct {
	hub        *hub
	stream     stream
	self, peer *actor.PID
	connected  chan struct{} // closed when its endpoint writer has started
	ctx        context.Context
	cancel     context.CancelCauseFunc

	out outbox
	in  inbox

	heard, busy atomic.Bool
	reassured   time.Time // when it last sent a pong that nobody asked for
}

const reassureEvery = 10 * time.Millisecond

// newLink wraps a stream that ends with ctx.
func newLink(ctx context.Context, cancel context.CancelCauseFunc, h *hub, s stream) *Link {
	l := &Link{hub: h, stream: s, ctx: ctx, cancel: cancel, connected: make(chan struct{})}
	id := h.system.ProcessRegistry.NextId()
	l.self, _ = h.system.ProcessRegistry.Add((*process)(l), "link"+id)
	l.peer = actor.NewPID(fmt.Sprintf("passthrough:///%p", l), "link")
	l.out.link = l

	h.opening.Lock()
	defer h.opening.Unlock()
	h.links.Store(l.peer.Address, l)
	l.Send(ping, nil, nil)
	<-l.connected
	return l
}

// Close ends the link, without sending what is still queued.
func (l *Link) Close(cause error) { l.cancel(cause) }

// Context ends when the link does.
func (l *Link) Context() context.Context { return l.ctx }

// Run passes each record to handle, in order, until the link ends, and returns why
// it did. handle owns the body, and an error from it ends the link. So does hearing
// nothing for timeout, unless that is 0. Every link is Run exactly once.
func (l *Link) Run(timeout time.Duration, handle func(kind byte, body []byte) error) error {
	l.in.handle = func(kind byte, body []byte) error {
		switch kind {
		case ping:
			l.Send(pong, nil, nil)
		case pong:
		default:
			return handle(kind, body)
		}
		return nil
	}
	if timeout > 0 {
		go l.watch(timeout)
	}
	l.Close(peerError{l.hub.reader.Receive(&readerStream{link: l})})

	h := l.hub
	l.out.close()
	h.system.EventStream.Publish(&remote.EndpointTerminatedEvent{Address: l.peer.Address})
	h.system.ProcessRegistry.Remove(l.self)
	h.links.Delete(l.peer.Address)
	return context.Cause(l.ctx)
}

// A peerError is why a link could not be read or written.
type peerError struct{ error }

func (e peerError) Unwrap() error { return e.error }

// PeerEnded reports whether a link that ended with err was ended from the other side.
func PeerEnded(err error) bool { return errors.As(err, new(peerError)) }

// watch counts missed beats rather than time, so that a process which was itself
// suspended does not blame its peer.
func (l *Link) watch(timeout time.Duration) {
	const beats = 5
	ticker := time.NewTicker(max(timeout/beats, time.Millisecond))
	defer ticker.Stop()
	for missed := 0; missed < beats; missed++ {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		if l.heard.Swap(false) || l.busy.Load() {
			missed = -1
		}
		l.Send(ping, nil, nil)
	}
	l.Close(fmt.Errorf("%w for %v", ErrSilent, timeout))
}

// process is a Link as the target of Proto.Actor messages.
type process Link

func (p *process) SendUserMessage(_ *actor.PID, msg any) {
	l := (*Link)(p)
	if l.ctx.Err() != nil {
		return
	}
	l.busy.Store(true)
	if err := l.in.feed(msg.(*wrapperspb.BytesValue).GetValue()); err != nil {
		l.Close(err)
	}
	// The peer's pings cannot overtake a long record, so they are answered unasked.
	if l.in.body != nil && time.Since(l.reassured) > reassureEvery {
		l.reassured = time.Now()
		l.Send(pong, nil, nil)
	}
	l.heard.Store(true)
	l.busy.Store(false)
}

func (p *process) SendSystemMessage(*actor.PID, any) {}

func (p *process) Stop(*actor.PID) {}
