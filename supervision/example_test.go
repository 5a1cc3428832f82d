package supervision_test

import (
	"context"
	"fmt"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/supervision"
)

func newDivider(context.Context, struct{}) (actor.Actor[int, int], error) {
	calls := 0
	return actor.Func[int, int](func(_ context.Context, n int) (int, error) {
		calls++
		if n < 0 {
			panic("negative")
		}
		return calls / n, nil
	}), nil
}

// This policy keeps the actor's state after a panic with a string, and restarts it
// after any other.
func ExamplePolicy() {
	policy := supervision.Policy{
		Decide: func(ex *supervision.RemoteException) supervision.Directive {
			if ex.RemoteClass() == "string" {
				return supervision.Resume
			}
			return supervision.Restart
		},
		MaxRestarts: 5,
		Window:      time.Minute,
		Backoff:     supervision.Backoff{Min: time.Millisecond, Max: time.Second},
	}
	ctx := context.Background()
	divider, _ := actor.Spawn(ctx, newDivider, struct{}{}, actor.WithPolicy(policy), actor.WithPanicHandler(func(*supervision.RemoteException) {}))
	for _, n := range []int{-1, 1, 0, 1} {
		fmt.Println(divider.Ask(ctx, n))
	}
	_ = divider.Stop(ctx)
	// Output:
	// 0 supervision: remote string: negative
	// 2 <nil>
	// 0 supervision: remote runtime.errorString: runtime error: integer divide by zero
	// 1 <nil>
}
