package actor

import (
	"fmt"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/park"
)

// place finds where r is to run, and calls init with that and, in a group, its host.
func (c *config) place(r resident, init func(mailbox.Placement, *host)) error {
	switch {
	case c.unpinned:
		init(mailbox.Unpinned, nil)
	case c.group != nil:
		return c.group.threads.settle(r, func(h *host) { init(h.thread, h) })
	default:
		if err := osthread.Reserve(1); err != nil {
			return fmt.Errorf("actor: %w; actors can share the threads of a Group, or run WithoutPinning", err)
		}
		init(mailbox.OwnThread(new(park.Spinner)), nil)
	}
	return nil
}

// giveBack releases the thread that place reserved, if any, for a mailbox that never started.
func (c *config) giveBack(h *host) {
	if !c.unpinned && h == nil {
		osthread.Release(1)
	}
}
