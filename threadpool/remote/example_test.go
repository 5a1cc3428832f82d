package remote_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// The program's main begins with remote.ServeIfWorker().
func ExampleProcesses() {
	ctx := context.Background()
	pool, err := remote.Processes(ctx, 2)
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	mark := "!"
	fmt.Println(threadpool.Map(ctx, pool, []string{"far", "away"}, func(_ context.Context, s string) (string, error) {
		return strings.ToUpper(s) + mark, nil
	}))
	// Output: [FAR! AWAY!] <nil>
}
