package actor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
	"weak"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// The program goes on ticking while the thread computes.
func ExampleSpawnThread() {
	ctx := context.Background()
	thread, err := actor.SpawnThread(ctx, func(_ context.Context, n int) (sum float64, _ error) {
		for i := range n {
			sum += math.Sqrt(float64(i))
		}
		return sum, nil
	}, 5_000_000)
	if err != nil {
		panic(err)
	}

	ticks := time.Tick(time.Millisecond)
	for i := range 5 {
		fmt.Println("tick", i)
		<-ticks
	}
	sum, err := thread.Await(ctx)
	fmt.Println("heavy done:", int64(sum), err)
	// Output:
	// tick 0
	// tick 1
	// tick 2
	// tick 3
	// tick 4
	// heavy done: 7453558806 <nil>
}

func ExampleThread_Result() {
	ctx := context.Background()
	input, _ := transfer.NewChannel[int](1)
	thread, _ := actor.SpawnThread(ctx, func(ctx context.Context, input *transfer.Channel[int]) (int, error) {
		return input.Recv(ctx)
	}, input)

	_, err := thread.Result()
	fmt.Println(thread.IsRunning(), errors.Is(err, actor.ErrRunning))
	_ = input.Send(ctx, 42)
	<-thread.Done()
	fmt.Println(thread.Result())
	// Output:
	// true true
	// 42 <nil>
}

type RuntimeError struct{ Message string }

func (e RuntimeError) Error() string { return e.Message }

func ExampleSpawnThread_panic() {
	ctx := context.Background()
	thread, _ := actor.SpawnThread(ctx, func(context.Context, struct{}) (int, error) {
		panic(RuntimeError{"boom"})
	}, struct{}{}, actor.WithPanicHandler(func(*supervision.RemoteException) {}))

	_, err := thread.Await(ctx)
	if ex, ok := errors.AsType[*supervision.RemoteException](err); ok {
		fmt.Println("remote class:", ex.RemoteClass())
		fmt.Println("original:", ex.Unwrap())
	}
	// Output:
	// remote class: actor_test.RuntimeError
	// original: boom
}

// What cannot be copied is refused before there is a thread.
func ExampleSpawnThread_refused() {
	type Job struct{ Done chan bool }
	_, err := actor.SpawnThread(context.Background(), func(context.Context, Job) (string, error) {
		return "unreachable", nil
	}, Job{Done: make(chan bool)})
	if refusal, ok := errors.AsType[*transfer.Error](err); ok {
		fmt.Println("cannot transfer", refusal.Path)
	}
	// Output: cannot transfer Job.Done
}

type Config struct{ Name string }

// show runs fn on a thread and prints what it returns.
func show[A any](fn func(context.Context, A) (string, error), arg A, opts ...actor.Option) {
	thread, err := actor.SpawnThread(context.Background(), fn, arg, opts...)
	if err != nil {
		panic(err)
	}
	text, err := thread.Await(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Println(text)
}

// An object that the argument reaches twice is one object on the thread too.
func ExampleSpawnThread_identity() {
	type Args struct {
		Obj  *Config
		Meta map[string]*Config
	}
	obj := &Config{"prod"}
	show(func(_ context.Context, a Args) (string, error) {
		fmt.Println("same:", a.Obj == a.Meta["ref"])
		a.Obj.Name = "staging"
		fmt.Println("meta:", a.Meta["ref"].Name)
		return "ok", nil
	}, Args{obj, map[string]*Config{"ref": obj}})
	fmt.Println("here:", obj.Name)
	// Output:
	// same: true
	// meta: staging
	// ok
	// here: prod
}

// A weak pointer lives if its target travels with it.
func ExampleSpawnThread_weakPointer() {
	type Args struct {
		Obj *Config
		Ref weak.Pointer[Config]
	}
	obj := &Config{"prod"}
	show(func(_ context.Context, a Args) (string, error) {
		return fmt.Sprint("wr == obj: ", a.Ref.Value() == a.Obj), nil
	}, Args{obj, weak.Make(obj)})
	show(func(_ context.Context, ref weak.Pointer[Config]) (string, error) {
		return fmt.Sprint("dead: ", ref.Value() == nil), nil
	}, weak.Make(obj))
	fmt.Println("here:", obj.Name)
	// Output:
	// wr == obj: true
	// dead: true
	// here: prod
}

// A weak map keeps the entries whose keys travel with it.
func ExampleSpawnThread_weakMap() {
	type Args struct {
		Map    *transfer.WeakMap[Config, string]
		K1, K2 *Config
	}
	args := Args{transfer.NewWeakMap[Config, string](), &Config{"alpha"}, &Config{"beta"}}
	args.Map.Set(args.K1, "v1")
	args.Map.Set(args.K2, "v2")
	show(func(_ context.Context, a Args) (string, error) {
		count := a.Map.Len()
		v1, _ := a.Map.Get(a.K1)
		v2, _ := a.Map.Get(a.K2)
		return fmt.Sprintf("count: %d\nk1: %s\nk2: %s", count, v1, v2), nil
	}, args)
	show(func(_ context.Context, m *transfer.WeakMap[Config, string]) (string, error) {
		return fmt.Sprint("count: ", m.Len()), nil
	}, args.Map)
	// Output:
	// count: 2
	// k1: v1
	// k2: v2
	// count: 0
}

// A State carries one result back before the thread has ended.
func ExampleSpawnThread_state() {
	ctx := context.Background()
	result, state := future.New[string]()
	thread, _ := actor.SpawnThread(ctx, func(_ context.Context, state *future.State[string]) (struct{}, error) {
		return struct{}{}, state.Complete("computed in thread")
	}, state)

	data, _ := result.Await(ctx)
	fmt.Println("got:", data)
	if _, err := thread.Await(ctx); err == nil {
		fmt.Println("thread done")
	}
	// Output:
	// got: computed in thread
	// thread done
}

var config = actor.NewLocal[*Config](nil)

func ExampleWithBootloader() {
	show(func(ctx context.Context, _ struct{}) (string, error) {
		c, err := config.Get(ctx)
		return c.Name, err
	}, struct{}{}, actor.WithBootloader(func(ctx context.Context, name string) error {
		return config.Set(ctx, &Config{name})
	}, "prod"))
	// Output: prod
}

type Account struct{ balance int }

func NewAccount(_ context.Context, opening int) (actor.Actor[int, int], error) {
	return &Account{balance: opening}, nil
}

func (a *Account) Receive(_ context.Context, amount int) (int, error) {
	if a.balance+amount < 0 {
		return 0, errors.New("not enough money")
	}
	a.balance += amount
	return a.balance, nil
}

func ExampleSpawn() {
	ctx := context.Background()
	account, err := actor.Spawn(ctx, NewAccount, 100)
	if err != nil {
		panic(err)
	}
	_ = account.Tell(ctx, 50)
	fmt.Println(account.Ask(ctx, -30))
	fmt.Println(account.Ask(ctx, -500))
	fmt.Println(account.Stop(ctx))
	// Output:
	// 120 <nil>
	// 0 not enough money
	// <nil>
}

func ExampleNewGroup() {
	ctx := context.Background()
	group, _ := actor.NewGroup(2)
	total := 0
	for opening := range 1000 {
		account, _ := actor.Spawn(ctx, NewAccount, opening, actor.WithGroup(group))
		balance, _ := account.Ask(ctx, 0)
		total += balance
	}
	fmt.Println(total, group.Close(ctx))
	// Output: 499500 <nil>
}
