// Package park is how Cloister's calls sleep and are woken.
//
// A call that has to wait first spins, if the other side is on a pinned thread and that has
// been paying off (see [Spinner]). Then its [Waiter] joins the list of whatever it waits
// for, such as a [WaitQueue], and sleeps. If the caller is a worker, thread or actor (see
// [Caller]), the sleep is checked for deadlock, and on a shared thread it lets the
// neighbours run.
package park

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrNilContext refuses a nil context.
var ErrNilContext = errors.New("cloister: nil Context; pass context.Background() if there is no other")

// Reason returns why ctx ended, as an error that matches both ctx.Err() and
// the cause it was canceled with. It returns nil while ctx is live.
func Reason(ctx context.Context) error {
	if ctx == nil {
		return ErrNilContext
	}
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

var epoch = time.Now()

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(epoch) }

// InBubble reports whether the caller is in a testing/synctest bubble, whose clock has no
// monotonic reading. Nothing outside, such as a runtime.AddCleanup function, may wake a
// goroutine there or close its channels.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // the monotonic reading is what is compared
}
