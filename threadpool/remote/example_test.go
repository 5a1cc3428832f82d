package remote_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

func upper(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil }

func init() { remote.Register("upper", upper) }

// The program's main begins with remote.ServeIfWorker().
func ExampleProcesses() {
	ctx := context.Background()
	pool, err := remote.Processes(ctx, 2)
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	fmt.Println(threadpool.Map(ctx, pool, []string{"far", "away"}, upper))
	// Output: [FAR AWAY] <nil>
}
