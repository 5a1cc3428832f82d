package actor

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// This file is the sending half of a Ref whose actor is elsewhere. Its kind has a target, to
// which its methods turn. It also has a mailbox, which only passes on what is sent to the PID.

var remoteKind = newKind("remote")

func (*Ref[M, R]) newRemote(target remoteref.Target, mailboxSize int) any {
	k := *remoteKind
	k.target = target
	ref := newRef[M, R](&k, nil)
	p := &ref.process
	p.cfg.name, p.cfg.inherited, p.cfg.unpinned = target.String(), &defaults, true
	p.create, p.messages, p.replies = (*relay[M, R])(ref), deepcopy.For[M](), deepcopy.For[R]()
	p.queue.Init(mailboxSize, &p.box)
	p.box.Init(p, mailbox.Unpinned, k.labels, nil)
	p.box.Start()
	return ref
}

// A relay is the actor in the mailbox of such a Ref.
type relay[M, R any] Ref[M, R]

func (r *relay[M, R]) construct(context.Context, *mailbox.Mailbox) (Actor[M, R], error) {
	return r, nil
}

func (r *relay[M, R]) Receive(ctx context.Context, msg M) (none R, err error) {
	return none, Forward(ctx, (*Ref[M, R])(r), msg)
}

func (p *process[M, R]) sendRemote(ctx context.Context, msg M, d *delivery[R], block bool) error {
	// An actor that sends to itself uses its own mailbox, where a wait for itself is noticed.
	if self := p.localSelf(); self != nil && !self.closed() {
		if d != nil && d.isRequest() {
			d.ctx.Owner = self.box.Caller()
			d.dependOn(&self.box)
		}
		return self.send(ctx, msg, d, block)
	}
	out := remoteref.Outgoing{Value: &msg, Context: context.Background()}
	switch {
	case d == nil:
	case d.isRequest():
		out.Context, out.Asker = &d.ctx, (*localRequest[R])(d)
	case d.note.span != nil:
		out.Context = trace.ContextWithSpan(out.Context, d.note.span)
	}
	return p.target().Send(ctx, out, block)
}

// localSelf returns the calling actor if that is the one which p stands for, or else nil.
func (p *process[M, R]) localSelf() *process[M, R] {
	if self, ok := typedIn(mailbox.Current()).(*process[M, R]); ok && p.target() != nil && p.target().Local() == any(self.ref) {
		return self
	}
	return nil
}

// recall takes back a request that is in a cycle and elsewhere, and reports whether it then got an
// outcome. If the asker went on at once, that could free the receiver before it had heard.
func (d *delivery[R]) recall(ctx context.Context) bool {
	duty := d.duty.Load()
	if duty == nil {
		return false
	}
	request, ok := duty.Source.(remoteref.Request)
	return ok && request.Recall() && await.Until(ctx, &d.future.Latch, nil, deadlock.ForReply) == nil
}

func typedIn(m *mailbox.Mailbox) mailbox.Handler {
	if m == nil {
		return nil
	}
	return m.Handler()
}

// A localRequest is a request, as a remoteref.LocalAsker.
type localRequest[R any] delivery[R]

func (*localRequest[R]) NewReply() any { return new(R) }

func (r *localRequest[R]) SentAs(request remoteref.Request) { (*delivery[R])(r).dependOn(request) }

func (r *localRequest[R]) Outcome() *promise.Outcome {
	if r.note != nil && r.note.asker != nil {
		return nil // it was forwarded
	}
	return &r.future.Outcome
}

func (r *localRequest[R]) Settle(reply any, err error) {
	var value R
	if err == nil {
		value = *reply.(*R)
	}
	(*delivery[R])(r).settle(value, err)
}

// A localReply is a Reply that has been sent elsewhere, as a remoteref.LocalAsker.
type localReply[R any] Reply[R]

func (*localReply[R]) NewReply() any             { return new(R) }
func (*localReply[R]) Outcome() *promise.Outcome { return nil }

func (r *localReply[R]) SentAs(request remoteref.Request) { r.resolver.CarryBy(request) }

func (r *localReply[R]) Settle(reply any, err error) {
	var value any
	if err == nil {
		value = *reply.(*R)
	} else if gone, ok := err.(remoteref.Abandonment); ok { //nolint:errorlint // never wrapped
		r.resolver.Discharge(gone.Err)
		return
	}
	// Another copy may have answered first. The error handler gets a goroutine, as it might send a message
	// on the very connection whose reader is calling.
	_ = (*Reply[R])(r).give(value, err, func(n *node, err error) { go n.unheard(err) })
}

func (r *Reply[R]) takeOver() (remoteref.LocalAsker, func(), error) {
	if r.resolver == nil {
		return nil, nil, errNoReply
	}
	taken, receipt, err := deepcopy.For[*Reply[R]]().Copy(r)
	return (*localReply[R])(taken), receipt.Undo, err
}

func (p *process[M, R]) stopRemote(ctx context.Context, now bool) error {
	// The actor and its descendants cannot wait for it to stop, as its own Ref knows.
	if local, ok := p.target().Local().(*Ref[M, R]); ok {
		if caller := nodeIn(mailbox.Current()); caller == &local.process.node || local.process.isAbove(caller) {
			if now {
				return local.StopNow(ctx)
			}
			return local.Stop(ctx)
		}
	}
	stopped, source := p.target().Stop(now)
	if err := await.Stop(ctx, &stopped.Latch, source, deadlock.ForStop); err != nil {
		return err
	}
	return stopped.Err()
}

// target returns nil unless the actor is elsewhere.
func (n *node) target() remoteref.Target {
	if n.cfg.kind == nil { // in a zero Ref
		return nil
	}
	return n.cfg.kind.target
}

// ending returns the outcome that is settled, with the cause, when the actor stops.
func (n *node) ending() *promise.Outcome {
	if n.target() != nil {
		return n.target().Watch()
	}
	return &n.done
}

// backlog returns how many messages wait for the actor.
func (n *node) backlog() int {
	if n.target() != nil {
		return n.target().Len()
	}
	return n.typed().Len()
}

// The methods that the seam finds on a Ref or a Reply of any type.
type (
	anyHandle interface{ typeArguments() []reflect.Type }
	anyRef    interface {
		asActor() remoteref.Actor
		newRemote(remoteref.Target, int) any
	}
	anyReply interface {
		takeOver() (remoteref.LocalAsker, func(), error)
		newRemote(remoteref.RemoteAsker) any
	}
)

func (*Ref[M, R]) typeArguments() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[M](), reflect.TypeFor[R]()}
}

func (*Reply[R]) typeArguments() []reflect.Type { return []reflect.Type{reflect.TypeFor[R]()} }

func init() {
	remoteref.ActorOf = func(ref any) remoteref.Actor { return ref.(anyRef).asActor() }
	remoteref.TypesOf = func(t reflect.Type) []reflect.Type { return reflect.Zero(t).Interface().(anyHandle).typeArguments() }
	remoteref.TakeReply = func(reply any) (remoteref.LocalAsker, func(), error) { return reply.(anyReply).takeOver() }
	remoteref.NewRef = func(t reflect.Type, target remoteref.Target, mailboxSize int) any {
		return reflect.Zero(t).Interface().(anyRef).newRemote(target, mailboxSize)
	}
	remoteref.NewReply = func(t reflect.Type, asker remoteref.RemoteAsker) any {
		return reflect.Zero(t).Interface().(anyReply).newRemote(asker)
	}
	remoteref.CheckOptions = func(opts any) (int, error) {
		cfg := config{Use: forActor}
		err := cfg.apply(opts.([]Option))
		return cmp.Or(cfg.mailboxSize, defaultMailboxSize), err
	}
	remoteref.AsKind = func(name string, idleTimeout time.Duration) func(id string) any {
		shared := newKind(name)
		return func(id string) any {
			k := *shared
			k.instance = name + "/" + id
			return Option(func(c *config) error {
				c.kind, c.idleTimeout, c.idleWaits = &k, idleTimeout, true
				return nil
			})
		}
	}
}
