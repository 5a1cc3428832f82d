package pinned

import (
	"io"
	"log/slog"
	"slices"

	"github.com/cloister-go/cloister/internal/wait"
)

// An estate is what an incarnation holds and has to give up when it ends.
type estate struct {
	locals []Local // in order of creation
	duties []wait.Duty
	closed map[any]int // how often settleEstate has closed each key's value
}

func (c *Cell) ensureEstate() {
	if c.estate == nil {
		c.estate = new(estate)
	}
}

// A Local is one thread-local value.
type Local struct{ Key, Value any }

// Local returns the value stored under key.
func (c *Cell) Local(key any) (any, bool) {
	c.ensureEstate()
	for _, l := range c.locals {
		if l.Key == key {
			return l.Value, true
		}
	}
	return nil, false
}

// SetLocal stores value under key, as the newest local. A nil value removes it.
func (c *Cell) SetLocal(key, value any) {
	c.ensureEstate()
	c.locals = slices.DeleteFunc(c.locals, func(l Local) bool { return l.Key == key })
	if value != nil {
		c.locals = append(c.locals, Local{key, value})
	}
}

// LocalSpent reports whether key is to get no new value. One local's Close may bring back
// another, but only once, or two that use each other would never be done.
func (c *Cell) LocalSpent(key any) bool { return c.estate != nil && c.closed[key] > 1 }

// Adopt implements wait.Owner.
func (c *Cell) Adopt(d wait.Duty) {
	c.ensureEstate()
	if len(c.duties) == cap(c.duties) {
		c.duties = slices.DeleteFunc(c.duties, wait.Duty.Discharged)
		c.duties = slices.Grow(c.duties, len(c.duties)) // so that the next sweep is as far off
	}
	c.duties = append(c.duties, d)
}

// settleEstate closes the locals, newest first, and then abandons the duties.
func (c *Cell) settleEstate() {
	if c.estate == nil {
		return
	}
	for len(c.locals) > 0 {
		last := c.locals[len(c.locals)-1]
		c.SetLocal(last.Key, nil)
		if c.closed == nil {
			c.closed = map[any]int{}
		}
		c.closed[last.Key]++
		if closer, ok := last.Value.(io.Closer); ok {
			c.Guard(func() {
				if err := closer.Close(); err != nil {
					slog.Error("cloister: closing a Local failed", "in", c.name, "error", err)
				}
			}, nil)
		}
	}
	for _, d := range c.duties {
		d.Abandon()
	}
	c.estate = nil
}
