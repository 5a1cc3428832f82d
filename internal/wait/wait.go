// Package wait is how every Cloister call waits and is woken.
//
// Parking a goroutine that is locked to a thread costs tens of microseconds, a
// hundred times more than parking any other, so a wait goes through stages:
//
//  1. A [Spinner] polls, for as long as polling has recently paid off.
//  2. A [Waiter] enlists with whatever it waits for, a [Line] or a future.
//  3. It parks. If the caller is a [Party] (a worker, thread or actor), the
//     wait first joins the graph in which cycles are found, and on a shared
//     thread it lets the neighbours run.
package wait

import (
	"context"
	"errors"
	"fmt"
)

var errNilContext = errors.New("cloister: nil Context; pass context.Background() if there is no other")

// Reason returns why ctx ended, as an error that matches both ctx.Err() and
// the cause it was canceled with. It returns nil while ctx is live.
func Reason(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	err := ctx.Err()
	if err == nil {
		return nil
	}
	return withCause(err, context.Cause(ctx))
}

func withCause(err, cause error) error {
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
