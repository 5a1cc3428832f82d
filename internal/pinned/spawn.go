package pinned

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/cloister-go/cloister/internal/fault"
)

// DefaultSystem returns the actor system of every cell that is given no other. A
// system takes milliseconds to make and no goroutine to keep, so there is one, made
// on first use.
var DefaultSystem = sync.OnceValue(NewSystem)

// NewSystem returns an actor system for Cloister's own use, which logs nothing.
func NewSystem() *actor.ActorSystem {
	system := actor.NewActorSystem(
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // how long a goroutine outlives a dead letter
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
	)
	// The registry comes with 32,768 maps, which every garbage collection of the
	// program would mark for milliseconds. It works with any number of buckets.
	registry := system.ProcessRegistry.LocalPIDs
	registry.LocalPIDs = slices.Clone(registry.LocalPIDs[:2])
	return system
}

// Labels returns profiler labels for a Config.
func Labels(key, value string) context.Context {
	return pprof.WithLabels(context.Background(), pprof.Labels(key, value))
}

// A Config describes a cell.
type Config struct {
	Name     string          // in errors and reports
	Labels   context.Context // from Labels
	Boot     *Bootloader     // may be nil
	Reporter fault.Reporter
	// Thread is a shared thread to live on. If it is nil the cell gets its own,
	// which the caller has reserved with osthread.Reserve.
	Thread *Thread
}

// Init prepares a zero Cell.
func (c *Cell) Init(tenant Tenant, cfg Config) {
	c.tenant, c.name, c.labels, c.boot, c.reporter = tenant, cfg.Name, cfg.Labels, cfg.Boot, cfg.Reporter
	c.party.Owner = c
	if c.thread = cfg.Thread; c.thread != nil {
		c.party.Sharer = c
	} else {
		c.thread = newThread(tenant.Gone)
	}
	c.scheduled.Store(true)
	c.renewLife()
}

// Spawn registers the cell as an actor of system and starts it. An empty id is
// replaced by a fresh one. The only error is actor.ErrNameExists, and then
// nothing has started.
func (c *Cell) Spawn(system *actor.ActorSystem, id string) error {
	if id == "" {
		id = "cloister" + system.ProcessRegistry.NextId()
	}
	// Proto.Actor lets messages in before it gives the cell its address.
	c.system, c.pid = system, system.NewLocalPID(id)
	props := actor.PropsFromProducerWithActorSystem(c.receiver, actor.WithMailbox(c.mailbox), actor.WithGuardian(guardian{}))
	_, err := system.Root.SpawnNamed(props, id)
	return err
}

func (c *Cell) receiver(*actor.ActorSystem) actor.Actor { return (*receiver)(c) }

func (c *Cell) mailbox() actor.Mailbox { return (*mailbox)(c) }

// DeadLetter gives a message that was sent to the PID to Proto.Actor's dead
// letter process, which answers a sender that waits.
func (c *Cell) DeadLetter(msg any) {
	c.mu.Lock()
	system, pid := c.system, c.pid
	c.mu.Unlock()
	system.DeadLetter.SendUserMessage(pid, msg)
}
