package actor

import (
	"log/slog"
	"math"

	proto "github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// A letter is a user message as Proto.Actor passes it: in an envelope, or bare.
type letter struct {
	msg     any
	receipt *deepcopy.Receipt
}

func newGuest(cfg *config) *guest {
	g := &guest{cfg: cfg}
	g.letters.Init(math.MaxInt, &g.box)
	g.signals.Init(math.MaxInt, &g.box)
	return g
}

// place gives the guest its identity, and somewhere to run.
func (g *guest) place(system *proto.ActorSystem, id string) error {
	g.system, g.pid = system, system.NewLocalPID(id)
	return g.cfg.place(g, g.init)
}

func (g *guest) init(p mailbox.Placement, h *host) {
	g.host = h
	g.box.Init(g, p, mailbox.NewLabels("cloister.actor", g.pid.Id), g.cfg.onPanic)
	g.placed.Store(true)
}

// spawnGuest is the spawn function of pinned Props. It places the guest first, so as to
// return an error if there is no thread.
func (c *config) spawnGuest(system *proto.ActorSystem, id string, props *proto.Props, parent proto.SpawnerContext) (pid *proto.PID, err error) {
	if err := checkStillPinned(props); err != nil {
		return nil, err
	}
	g := newGuest(c)
	if err := g.place(system, id); err != nil {
		return nil, err
	}
	started := false
	defer func() { // the producer may panic
		if !started {
			c.giveBack(g.host)
			g.host.leave(g)
		}
	}()
	own := *props
	pid, err = proto.DefaultSpawner(system, id, own.Configure(proto.WithMailbox(func() proto.Mailbox { return (*guestMailbox)(g) })), parent)
	started = err == nil
	return pid, err
}

// newMailbox is the mailbox producer of pinned Props. It serves when something other than
// spawnGuest spawns them, as a router does its routees.
func (c *config) newMailbox() proto.Mailbox { return (*guestMailbox)(newGuest(c)) }

// guestMailbox is a guest as Proto.Actor sees it.
type guestMailbox guest

func (m *guestMailbox) PostUserMessage(msg any)   { (*guest)(m).post(msg) }
func (m *guestMailbox) PostSystemMessage(msg any) { (*guest)(m).signal(msg) }
func (m *guestMailbox) UserMessageCount() int     { return m.letters.Len() }
func (m *guestMailbox) Start()                    { m.box.Start() }

func (m *guestMailbox) RegisterHandlers(invoker proto.MessageInvoker, _ proto.Dispatcher) {
	g, ctx := (*guest)(m), invoker.(proto.Context)
	if g.invoker = invoker; g.placed.Load() {
		return
	}
	if err := g.place(ctx.ActorSystem(), ctx.Self().Id); err != nil {
		// There is nobody to return this to. The actor stops, and none of its code is called.
		slog.Error("cloister: an actor did not start", "actor", g.pid.Id, "error", err)
		g.refused = true
		g.init(mailbox.Unpinned, nil)
		g.signal(&proto.Stop{})
	}
}

func (g *guest) wake() {
	if g.placed.Load() { // or else Start is still to come
		g.box.Wake()
	}
}

func (g *guest) post(raw any) {
	if batch, ok := proto.UnwrapEnvelopeMessage(raw).(proto.MessageBatch); ok {
		for _, msg := range batch.GetMessages() {
			g.post(msg)
		}
	}
	var l letter
	var err error
	switch l.msg, l.receipt, err = copyLetter(raw); {
	case err == nil:
	case g.placed.Load():
		refuseLetter(g.system, g.pid, raw, err)
		return
	default:
		g.PostTask(func() { refuseLetter(g.system, g.pid, raw, err) })
		return
	}
	if g.letters.TryPush(l, queue.Overflow) != nil {
		g.drop(l)
	}
	g.wake()
}

func (g *guest) drop(l letter) {
	resolver.Abandon(l.receipt)
	g.system.DeadLetter.SendUserMessage(g.pid, l.msg)
}

func (g *guest) signal(msg any) {
	if g.signals.TryPush(msg, queue.Overflow) != nil {
		g.answerLate(msg)
	}
	g.wake()
}

// A guestTask is a system message of Cloister's own.
type guestTask func()

// PostTask implements mailbox.Poster.
func (g *guest) PostTask(fn func()) { g.signal(guestTask(fn)) }
