// Package resolver is the inside of a future.State and an actor.Reply: the right to settle a
// future, which a transfer moves.
package resolver

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/deadlock"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// Why a State cannot be used, and the outcome when nobody uses it.
var (
	ErrMoved     = errors.New("future: the State has already moved to another thread; make one State for each receiver")
	ErrAbandoned = errors.New("future: the State or Reply was dropped, or its holder ended, before Complete or Fail was called")
)

func init() { deepcopy.RegisterMover(move) }

// A Resolver is the right to settle a future. Once it is unreachable, or its holder has
// ended, the future fails with ErrAbandoned.
type Resolver struct {
	ownership *Ownership
	// runtime.AddCleanup walks the cleanups of all the objects in the same span, so it is
	// quicker if there are fewer of those.
	_ [120]byte
}

// An Ownership is what outlives a Resolver. The garbage collector and the holder keep
// this, so that neither keeps the Resolver reachable.
type Ownership struct {
	state   *state
	number  uint32 // later copies have higher ones
	held    atomic.Bool
	movable atomic.Bool
	shelved atomic.Bool // it is back in a mailbox, which outlives the incarnation that adopted it
}

// An Outcome is what a Resolver settles.
type Outcome interface {
	Ready() bool
	// Settle fails it, unless it is settled already.
	Settle(error) bool
}

// state is what all the Resolvers of one future share, and that future's source.
type state struct {
	outcome  Outcome
	future   any // the *await.Future[T] around outcome; nil if shared
	inBubble bool
	holders  atomic.Int32 // if shared, the Ownerships that are held
	copies   atomic.Uint32
	carrier  atomic.Pointer[carrier]
	refusal  atomic.Pointer[error] // why the last value could not be copied
}

// A carrier is the task or actor that the latest copy was sent to.
type carrier struct {
	deadlock.Source        // nil if unknown
	number          uint32 // of that copy
}

func (s *state) carriedBy() deadlock.Source {
	if c := s.carrier.Load(); c != nil {
		return c.Source
	}
	return nil
}

// carry does nothing if a later copy has a carrier, since a quick receiver can overtake its sender.
func (o *Ownership) carry(by deadlock.Source) {
	for next := (&carrier{by, o.number}); ; {
		if last := o.state.carrier.Load(); last != nil && last.number > o.number || o.state.carrier.CompareAndSwap(last, next) {
			return
		}
	}
}

// New makes f a future that is settled through the returned Resolver.
func New[T any](f *await.Future[T]) *Resolver {
	s := &state{outcome: &f.Outcome, future: f, inBubble: park.InBubble()}
	f.Source = s
	r := s.grant(new(Ownership))
	r.ownership.movable.Store(true)
	return r
}

// Shared is what the copies of a Resolver have in common, if that can be sent any number of
// times, to any number of receivers. Every copy keeps the right to settle. What a send moves is
// the duty: the outcome is abandoned once nobody has that.
type Shared struct {
	state       state
	first       Ownership
	firstHolder carrier
}

// Init returns the first Resolver, and the source that waits for outcome depend on. holder may
// be nil.
func (s *Shared) Init(outcome Outcome, holder *park.Caller) (*Resolver, deadlock.Source) {
	s.state.outcome, s.state.inBubble = outcome, park.InBubble()
	r := s.state.grant(&s.first)
	if holder != nil {
		s.firstHolder.Source = holder
		s.state.carrier.Store(&s.firstHolder)
		holder.Owner.(adopter).Adopt(r.ownership)
	}
	return r, &s.state
}

// Outcome returns what a shared Resolver settles.
func (r *Resolver) Outcome() Outcome { return r.ownership.state.outcome }

func (s *state) shared() bool { return s.future == nil }

func (s *state) grant(o *Ownership) *Resolver {
	o.state, o.number = s, s.copies.Add(1)
	r := &Resolver{ownership: o}
	r.ownership.held.Store(true)
	s.holders.Add(1)
	if !s.inBubble {
		runtime.AddCleanup(r, (*Ownership).Abandon, r.ownership)
	}
	return r
}

// Stuck is sure only while the State is in a queue. Its receiver may hand it to a goroutine.
func (s *state) Stuck(search *deadlock.Search) bool {
	carrier := s.carriedBy()
	if carrier == nil {
		return false
	}
	if task, ok := carrier.(interface{ Unstarted() bool }); ok && task.Unstarted() {
		return carrier.Stuck(search)
	}
	return search.Presume(carrier)
}

// Queued is not direct: the waiter wants the State and not the end of the task that carries
// it, which may go on to wait for the waiter.
func (s *state) Queued(caller *park.Caller, hops int) (job await.Job, direct bool) {
	job, _ = await.Queued(s.carriedBy(), caller, hops)
	return job, false
}

// Future returns the future, or ErrMoved if r is no longer the right to it.
func Future[T any](r *Resolver) (*await.Future[T], error) {
	if !r.ownership.held.Load() {
		return nil, ErrMoved
	}
	return r.ownership.state.future.(*await.Future[T]), nil
}

// Settled reports whether the future has its outcome.
func (r *Resolver) Settled() bool { return r.ownership.state.outcome.Ready() }

// Refused notes that a value could not be copied, to explain an abandonment.
func (r *Resolver) Refused(err error) { r.ownership.state.refusal.Store(&err) }

// Abandon fails the future, unless it has been settled or the Resolver has moved on.
func (o *Ownership) Abandon() { o.abandon(nil) }

func (o *Ownership) abandon(why func() string) {
	if o.state.shared() {
		if !o.discharge() {
			return
		}
	} else if !o.held.Load() {
		return
	}
	err := ErrAbandoned
	if why != nil && o.state.shared() && !o.state.outcome.Ready() {
		err = fmt.Errorf("%w: %s", err, why())
	}
	if refusal := o.state.refusal.Load(); refusal != nil {
		err = fmt.Errorf("%w: %w", err, *refusal)
	}
	o.state.outcome.Settle(err)
}

// discharge gives up a shared Resolver's duty, and reports whether that leaves nobody with it.
func (o *Ownership) discharge() bool { return o.held.Swap(false) && o.state.holders.Add(-1) == 0 }

// Discharge is Abandon for a shared Resolver, with the error to fail with.
func (r *Resolver) Discharge(err error) {
	if r.ownership.discharge() {
		r.ownership.state.outcome.Settle(err)
	}
}

// HolderEnded is Abandon, unless the Resolver is shelved. why explains it to the asker.
func (o *Ownership) HolderEnded(why func() string) {
	if !o.shelved.Load() {
		o.abandon(why)
	}
}

// Discharged reports whether Abandon would do nothing.
func (o *Ownership) Discharged() bool { return !o.held.Load() || o.state.outcome.Ready() }

// moved holds both Resolvers: while the move can be undone, the collection of either would
// abandon the future.
type moved struct {
	from, to *Resolver
	extra    bool // from is shared, and had passed on its duty already
}

func move(src *Resolver) (*Resolver, deepcopy.Effect, error) {
	if o := src.ownership; o.state.shared() {
		m := &moved{from: src, to: o.state.grant(new(Ownership)), extra: !o.held.Swap(false)}
		if !m.extra {
			o.state.holders.Add(-1)
		}
		return m.to, m, nil
	}
	if o := src.ownership; !o.movable.Load() || !o.held.CompareAndSwap(true, false) {
		return nil, nil, ErrMoved
	}
	dst := src.ownership.state.grant(new(Ownership))
	return dst, &moved{from: src, to: dst}, nil
}

func (m *moved) Undo() {
	if m.extra {
		m.to.ownership.Abandon()
	} else if m.to.ownership.held.CompareAndSwap(true, false) {
		m.from.ownership.held.Store(true)
	}
	runtime.KeepAlive(m)
}

func each(r *deepcopy.Receipt, fn func(*Ownership)) {
	for _, effect := range r.Effects() {
		if m, ok := effect.(*moved); ok {
			fn(m.to.ownership)
		}
	}
}

// Carry records that the Resolvers that moved were accepted by carrier, which is nil if unknown.
func Carry(r *deepcopy.Receipt, carrier deadlock.Source) {
	each(r, func(o *Ownership) { o.carry(carrier) })
}

// CarryBy is [Carry] for one Resolver.
func (r *Resolver) CarryBy(carrier deadlock.Source) { r.ownership.carry(carrier) }

// Deliver makes caller their holder, if it is a worker, thread or actor.
func Deliver(r *deepcopy.Receipt, caller *park.Caller) {
	if r == nil || caller == nil {
		return
	}
	if holder, ok := caller.Owner.(adopter); ok {
		each(r, func(o *Ownership) {
			o.shelved.Store(false)
			holder.Adopt(o)
		})
	}
}

// An adopter answers for Resolvers until it ends.
type adopter interface{ Adopt(*Ownership) }

// Shelve undoes Deliver, for a message that will be delivered again.
func Shelve(r *deepcopy.Receipt) { each(r, func(o *Ownership) { o.shelved.Store(true) }) }

// Abandon fails the futures of Resolvers that moved but will never be delivered.
func Abandon(r *deepcopy.Receipt) { each(r, (*Ownership).Abandon) }

// Relay lets Resolvers move again, because the copy that they are in is Cloister's own
// and has yet to reach its receiver.
func Relay(r *deepcopy.Receipt) { each(r, func(o *Ownership) { o.movable.Store(true) }) }
