package actor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"weak"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// The program goes on ticking while the thread computes.
func ExampleGo() {
	ctx := context.Background()
	thread, err := actor.Go(ctx, func(context.Context) (float64, error) {
		sum := 0.0
		for i := range 5_000_000 {
			sum += math.Sqrt(float64(i))
		}
		return sum, nil
	})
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

// An argument is always copied, so it needs no transfer.Use.
func ExampleSpawnThread() {
	ctx := context.Background()
	words := []string{"pear", "apple"}
	thread, _ := actor.SpawnThread(ctx, func(_ context.Context, words []string) (string, error) {
		slices.Sort(words)
		return words[0], nil
	}, words)

	fmt.Println(thread.Await(ctx))
	fmt.Println(words)
	// Output:
	// apple <nil>
	// [pear apple]
}

func ExampleThread_Result() {
	ctx := context.Background()
	input, _ := transfer.NewChannel[int](1)
	thread, _ := actor.Go(ctx, input.Recv)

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

func ExampleGo_panic() {
	ctx := context.Background()
	thread, _ := actor.Go(ctx, func(context.Context) (int, error) {
		panic(RuntimeError{"boom"})
	}, actor.WithPanicHandler(func(*supervision.RemoteException) {}))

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
func ExampleGo_refused() {
	done := make(chan bool)
	_, err := actor.Go(context.Background(), transfer.Use(func(context.Context) (string, error) {
		close(done)
		return "unreachable", nil
	}))
	if refusal, ok := errors.AsType[*transfer.Error](err); ok {
		fmt.Println("cannot transfer", refusal.Type)
	}
	// Output: cannot transfer chan bool
}

type Config struct{ Name string }

// An object that the captures reach twice is one object on the thread too.
func ExampleGo_identity() {
	ctx := context.Background()
	obj := &Config{"prod"}
	meta := map[string]*Config{"ref": obj}

	thread, _ := actor.Go(ctx, transfer.Use(func(context.Context) (string, error) {
		fmt.Println("same:", obj == meta["ref"])
		obj.Name = "staging"
		fmt.Println("meta:", meta["ref"].Name)
		return "ok", nil
	}))
	fmt.Println(thread.Await(ctx))
	fmt.Println("here:", meta["ref"].Name)
	// Output:
	// same: true
	// meta: staging
	// ok <nil>
	// here: prod
}

// A weak pointer lives if its target travels with it.
func ExampleGo_weakPointer() {
	ctx := context.Background()
	obj := &Config{"prod"}
	wr := weak.Make(obj)

	together, _ := actor.Go(ctx, transfer.Use(func(context.Context) (bool, error) {
		return wr.Value() == obj, nil
	}))
	same, _ := together.Await(ctx)
	fmt.Println("wr == obj:", same)

	alone, _ := actor.Go(ctx, transfer.Use(func(context.Context) (bool, error) {
		return wr.Value() == nil, nil
	}))
	dead, _ := alone.Await(ctx)
	fmt.Println("dead:", dead)
	fmt.Println("here:", obj.Name)
	// Output:
	// wr == obj: true
	// dead: true
	// here: prod
}

// A weak map keeps the entries whose keys travel with it.
func ExampleGo_weakMap() {
	ctx := context.Background()
	k1, k2 := &Config{"alpha"}, &Config{"beta"}
	wm := transfer.NewWeakMap[Config, string]()
	wm.Set(k1, "v1")
	wm.Set(k2, "v2")

	together, _ := actor.Go(ctx, transfer.Use(func(context.Context) (string, error) {
		count := wm.Len()
		v1, _ := wm.Get(k1)
		v2, _ := wm.Get(k2)
		return fmt.Sprintf("count: %d\nk1: %s\nk2: %s", count, v1, v2), nil
	}))
	entries, _ := together.Await(ctx)
	fmt.Println(entries)

	alone, _ := actor.Go(ctx, transfer.Use(func(context.Context) (int, error) {
		return wm.Len(), nil
	}))
	count, _ := alone.Await(ctx)
	fmt.Println("count:", count)
	// Output:
	// count: 2
	// k1: v1
	// k2: v2
	// count: 0
}

// A State carries one result back before the thread has ended. Use moves it to the thread.
func ExampleGo_state() {
	ctx := context.Background()
	result, state := future.New[string]()
	thread, _ := actor.Go(ctx, transfer.Use(func(context.Context) (string, error) {
		return "thread done", state.Complete("computed in thread")
	}))

	data, _ := result.Await(ctx)
	fmt.Println("got:", data)
	fmt.Println(thread.Await(ctx))
	// Output:
	// got: computed in thread
	// thread done <nil>
}

var config = actor.NewLocal[*Config](nil)

func ExampleWithBootloader() {
	ctx := context.Background()
	thread, _ := actor.Go(ctx, func(ctx context.Context) (string, error) {
		c, err := config.Get(ctx)
		return c.Name, err
	}, actor.WithBootloader(func(ctx context.Context, name string) error {
		return config.Set(ctx, &Config{name})
	}, "prod"))

	fmt.Println(thread.Await(ctx))
	// Output: prod <nil>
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
