package main

import (
	"context"
	"errors"
	"os"
	"reflect"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

type report struct{ Done chan int }

func open(_ context.Context, name string) (*os.File, error) { return os.Open(name) }
func mirror(context.Context, string) (reflect.Value, error) { panic(0) }
func pending(context.Context, string) (any, error)          { return report{make(chan int)}, nil }
func finished(context.Context, string) (report, error)      { return report{}, nil }
func none(context.Context, string) (*os.File, error)        { return nil, nil }
func failing(context.Context, string) (*os.File, error)     { return os.Stdin, errors.New("no") }
func counter(_ context.Context, s string) (func() int, error) {
	n := len(s)
	return func() int { n++; return n }, nil
}

func moved(_ context.Context, name string) (transfer.Moved[*os.File], error) {
	f, err := os.Open(name)
	return transfer.Move(&f), err
}

type opener struct{}

func (opener) Receive(_ context.Context, name string) (*os.File, error) { return os.Open(name) }

func newOpener(context.Context, int) (actor.Actor[string, *os.File], error) { return opener{}, nil }
func newPending(context.Context, int) (actor.Actor[string, any], error) {
	return actor.Func[string, any](pending), nil
}

func main() {
	ctx := context.Background()
	p, _ := threadpool.New(1)
	threadpool.Submit(ctx, p, open, "")    // want `result cannot be sent: File \(type \*os.File\)`
	threadpool.Submit(ctx, p, mirror, "")  // want `result cannot be sent: Value \(type reflect.Value\)`
	threadpool.Submit(ctx, p, pending, "") // want `result cannot be sent: report.Done \(type chan int\)`
	threadpool.Submit(ctx, p, counter, "") // want `result cannot be sent: the function at value captures n `
	actor.Spawn(ctx, newOpener, 0)         // want `reply cannot be sent: File `
	actor.Spawn(ctx, newPending, 0)        // want `reply cannot be sent: report.Done `

	threadpool.Submit(ctx, p, finished, "")
	threadpool.Submit(ctx, p, none, "")
	threadpool.Submit(ctx, p, failing, "")
	threadpool.Submit(ctx, p, moved, "")
}
