package promise

import (
	"time"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/wait"
)

// Cargo is what a few pieces of work carry from the sender to the runner.
type Cargo struct {
	Receipt *deepcopy.Receipt // the Rights that moved with the argument
	Sent    time.Duration     // by wait.Now, if the work is being timed
}

// Load attaches cargo to work that has not been sent yet.
func (c *Core) Load(cargo Cargo) {
	if cargo == (Cargo{}) {
		return
	}
	c.ensureExtra().cargo = cargo
}

// Carries records that the work, which has been accepted, has these Rights.
func (c *Core) Carries(r *deepcopy.Receipt) {
	eachLease(r, func(l *lease) { l.deal.carrier.Store(c) })
}

// Unload returns the cargo, to whoever started or withdrew the work.
func (c *Core) Unload() (cargo Cargo) {
	if x := c.extra.Load(); x != nil {
		cargo, x.cargo = x.cargo, Cargo{}
	}
	return cargo
}

func eachLease(r *deepcopy.Receipt, fn func(*lease)) {
	for _, effect := range r.Effects() {
		if m, ok := effect.(*move); ok {
			fn(m.to.lease)
		}
	}
}

// Deliver makes party, if it is not nil, the holder of the Rights that moved.
func Deliver(r *deepcopy.Receipt, party *wait.Party) {
	if r != nil && party != nil {
		eachLease(r, func(l *lease) { party.Owner.Adopt(l) })
	}
}

// Forsake abandons Rights that moved but will never be delivered.
func Forsake(r *deepcopy.Receipt) { eachLease(r, (*lease).Abandon) }

// Relay lets Rights that have moved only into Cloister's keeping move on.
func Relay(r *deepcopy.Receipt) { eachLease(r, func(l *lease) { l.movable.Store(true) }) }
