package threadpool_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// Eight tasks on four workers.
func Example() {
	ctx := context.Background()
	pool, err := threadpool.New(4)
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	type Result struct{ Task, Sum int }
	var futures []*future.Future[Result]
	for i := 1; i <= 8; i++ {
		f, err := threadpool.Go(ctx, pool, func(context.Context) (Result, error) {
			sum := 0.0
			for k := range 1_000_000 {
				sum += math.Sqrt(float64(k))
			}
			return Result{i, int(sum)}, nil
		})
		if err != nil {
			panic(err)
		}
		futures = append(futures, f)
	}
	results, _ := future.All(ctx, futures...)
	for _, r := range results {
		fmt.Printf("task %d: %d\n", r.Task, r.Sum)
	}
	// Output:
	// task 1: 666666166
	// task 2: 666666166
	// task 3: 666666166
	// task 4: 666666166
	// task 5: 666666166
	// task 6: 666666166
	// task 7: 666666166
	// task 8: 666666166
}

// A closure that captures only numbers and strings crosses as it is.
func ExampleGo() {
	ctx := context.Background()
	pool, _ := threadpool.New(2)
	defer pool.Close()

	shout, _ := threadpool.Go(ctx, pool, func(context.Context) (string, error) {
		return strings.ToUpper("hello from worker"), nil
	})

	n, prefix := 1_000_000, "result"
	total, _ := threadpool.Go(ctx, pool, func(context.Context) (string, error) {
		sum := 0
		for i := range n {
			sum += i
		}
		return fmt.Sprint(prefix, ": ", sum), nil
	})

	fmt.Println(shout.Await(ctx))
	fmt.Println(total.Await(ctx))
	// Output:
	// HELLO FROM WORKER <nil>
	// result: 499999500000 <nil>
}

// The task gets a copy of its argument.
func ExampleSubmit() {
	ctx := context.Background()
	pool, _ := threadpool.New(2)
	defer pool.Close()

	numbers := []int{9, 1, 5}
	median, _ := threadpool.Submit(ctx, pool, func(_ context.Context, numbers []int) (int, error) {
		slices.Sort(numbers)
		return numbers[len(numbers)/2], nil
	}, numbers)

	fmt.Println(median.Await(ctx))
	fmt.Println(numbers)
	// Output:
	// 5 <nil>
	// [9 1 5]
}

var ErrWorker = errors.New("something went wrong in the worker")

func ExampleGo_error() {
	ctx := context.Background()
	pool, _ := threadpool.New(2)
	defer pool.Close()

	f, _ := threadpool.Go(ctx, pool, func(context.Context) (int, error) { return 0, ErrWorker })
	if _, err := f.Await(ctx); errors.Is(err, ErrWorker) {
		fmt.Println("caught:", err)
	}
	// Output: caught: something went wrong in the worker
}

func ExampleMap() {
	dir, _ := os.MkdirTemp("", "logs")
	defer func() { _ = os.RemoveAll(dir) }()
	files := []string{filepath.Join(dir, "app.log"), filepath.Join(dir, "nginx.log"), filepath.Join(dir, "php.log")}
	_ = os.WriteFile(files[0], []byte("one\ntwo\nthree\n"), 0o600)
	_ = os.WriteFile(files[1], []byte("one\ntwo\n"), 0o600)

	pool, _ := threadpool.New(4)
	defer pool.Close()
	counts, _ := threadpool.Map(context.Background(), pool, files, func(_ context.Context, path string) (int, error) {
		text, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			return 0, nil
		}
		return strings.Count(string(text), "\n"), err
	})
	for i, path := range files {
		fmt.Printf("%s: %d lines\n", filepath.Base(path), counts[i])
	}
	// Output:
	// app.log: 3 lines
	// nginx.log: 2 lines
	// php.log: 0 lines
}

func ExampleStream() {
	pool, _ := threadpool.New(2)
	defer pool.Close()
	words := slices.Values([]string{"one", "two", "three"})
	for word, err := range threadpool.Stream(context.Background(), pool, words, func(_ context.Context, s string) (string, error) {
		return strings.ToUpper(s), nil
	}) {
		fmt.Println(word, err)
	}
	// Output:
	// ONE <nil>
	// TWO <nil>
	// THREE <nil>
}

// keepBusy submits n tasks that run until end is called, and returns once every worker has one.
func keepBusy(ctx context.Context, pool *threadpool.Pool, n int) (futures []*future.Future[string], end func()) {
	started, _ := transfer.NewChannel[bool](n)
	over, _ := transfer.NewChannel[bool](1)
	for range n {
		f, _ := threadpool.Go(ctx, pool, func(ctx context.Context) (string, error) {
			_ = started.Send(ctx, true)
			_, _ = over.Recv(ctx)
			return "done", nil
		})
		futures = append(futures, f)
	}
	for range pool.Workers() {
		_, _ = started.Recv(ctx)
	}
	return futures, over.Close
}

func ExamplePool_Pending() {
	ctx := context.Background()
	pool, _ := threadpool.New(3)
	defer pool.Close()

	futures, end := keepBusy(ctx, pool, 6)
	fmt.Println("workers:  ", pool.Workers())
	fmt.Println("pending:  ", pool.Pending())
	fmt.Println("running:  ", pool.Running())
	fmt.Println("completed:", pool.Completed())

	end()
	_, _ = future.All(ctx, futures...)
	fmt.Println("--- after all done ---")
	fmt.Println("pending:  ", pool.Pending())
	fmt.Println("running:  ", pool.Running())
	fmt.Println("completed:", pool.Completed())
	// Output:
	// workers:   3
	// pending:   3
	// running:   3
	// completed: 0
	// --- after all done ---
	// pending:   0
	// running:   0
	// completed: 6
}

func ExamplePool_Close() {
	ctx := context.Background()
	pool, _ := threadpool.New(2)

	f, _ := threadpool.Go(ctx, pool, func(context.Context) (string, error) { return "finished", nil })
	pool.Close()
	fmt.Println(f.Await(ctx))
	_, err := threadpool.Go(ctx, pool, func(context.Context) (string, error) { return "too late", nil })
	fmt.Println(err)
	// Output:
	// finished <nil>
	// threadpool: the pool is closed and takes no new work
}

func ExamplePool_Cancel() {
	ctx := context.Background()
	pool, _ := threadpool.New(2, threadpool.WithQueueSize(10))
	defer pool.Close()

	futures, end := keepBusy(ctx, pool, 8)
	pool.Cancel()
	end()

	var done, canceled int
	for _, f := range futures {
		if _, err := f.Await(ctx); errors.Is(err, threadpool.ErrCanceled) {
			canceled++
		} else {
			done++
		}
	}
	fmt.Println("done:    ", done)
	fmt.Println("canceled:", canceled)
	// Output:
	// done:     2
	// canceled: 6
}

// A pool that is sent to a thread is the same pool there.
func ExamplePool_shared() {
	ctx := context.Background()
	pool, _ := threadpool.New(4)
	defer pool.Close()

	producer, _ := actor.Go(ctx, func(ctx context.Context) ([]int, error) {
		var futures []*future.Future[int]
		for i := range 10 {
			f, err := threadpool.Go(ctx, pool, func(context.Context) (int, error) { return i * i, nil })
			if err != nil {
				return nil, err
			}
			futures = append(futures, f)
		}
		return future.All(ctx, futures...)
	})
	fmt.Println(producer.Await(ctx))
	// Output: [0 1 4 9 16 25 36 49 64 81] <nil>
}
