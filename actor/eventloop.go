package actor

import (
	"context"
	"errors"
	"fmt"
)

// SetEventLoop has the calling actor run a C library's event loop between its messages, until it
// stops or restarts. Call it in the constructor.
//
// Whenever the actor has no message, it calls wait in its turn. That blocks until there are events,
// handles them, and returns, as glfwWaitEvents or Tcl_DoOneEvent do. Its callbacks can use the
// actor's state, and a panic in it is supervised like one in Receive. While messages keep coming,
// the loop still gets a pass after every 32.
//
// When a message comes, or the actor is to stop, wake is called on some other goroutine. It makes
// wait return, or the next call of wait if none is running, as glfwPostEmptyEvent does. It must be
// quick and must not call Cloister. It is never called once OnStop has begun.
//
// The actor needs a thread: its own, or that of a [Group], whose other actors wake the loop too. A
// thread has at most one loop.
func SetEventLoop(ctx context.Context, wait func(context.Context), wake func()) error {
	n, err := calling(ctx, "SetEventLoop")
	if err != nil {
		return err
	}
	if wait == nil || wake == nil {
		return errors.New("actor: SetEventLoop was given a nil function; pass both wait and wake")
	}
	if err := n.box.SetEventLoop(wait, wake); err != nil {
		return fmt.Errorf("actor: %s: %w", n, err)
	}
	return nil
}
