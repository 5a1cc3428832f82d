package remote

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/wire"
	_ "github.com/cloister-go/cloister/internal/wellknown" // the standard library's errors
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/transfer"
)

// Register lets fn run on nodes, under a name that is the same on them and their clients.
// Call it from init, or at any rate before [ServeIfWorker] and [Serve]. It panics if fn is nil
// or captures something that can change, or if the name or the function is already taken by a
// different registration.
//
// Worker processes need it only for a function of a plugin.
func Register[A, R any](name string, fn func(context.Context, A) (R, error)) {
	register(name, fn, pool.Func[A, R](fn))
}

// RegisterWith is [Register] for the function of a threadpool.MapWith.
func RegisterWith[E, A, R any](name string, fn func(context.Context, E, A) (R, error)) {
	register(name, fn, fn)
}

// register checks fn, and registers callable, which is the same function.
func register[F any](name string, fn F, callable any) {
	if name == "" || layout.FuncID(fn) == 0 {
		panic(fmt.Sprintf("remote: Register(%q) needs a name and a function", name))
	}
	err := deepcopy.CheckFunc(fn)
	if err == nil {
		err = call.Register(name, callable)
	}
	if err != nil {
		panic(fmt.Errorf("remote: Register(%q): %w", name, err))
	}
}

// RegisterType lets values of T cross to and from nodes inside an interface, as a field, an
// error or a panic value. The receiving side needs it. The basic types, and every type that a
// registered task's argument or result mentions, are known already.
func RegisterType[T any]() { wire.For[T]() }

// RegisterTypesIn is [RegisterType] for the type of each sample, and every type that an
// interface holds anywhere inside it. It serves a library's private types, which cannot be
// named. It panics if a sample could not be sent.
func RegisterTypesIn(samples ...any) {
	for _, sample := range samples {
		if err := wire.Learn(sample); err != nil {
			panic(fmt.Errorf("remote: RegisterTypesIn: %w", err))
		}
	}
}

// RegisterError lets a sentinel error keep its identity between a node and its clients, under
// a name that is the same on all of them. Cloister's, and the standard library's common ones,
// are known already. It panics if another error has the name.
//
// Worker processes need it only for a sentinel that no package variable holds directly.
func RegisterError(name string, sentinel error) {
	if err := wire.RegisterSentinel(name, sentinel); err != nil {
		panic(err)
	}
}

// sentinels has every error variable of Cloister's public packages. A test sees to that.
var sentinels = map[string]error{
	"actor.ErrDeadlock":              actor.ErrDeadlock,
	"actor.ErrMailboxFull":           actor.ErrMailboxFull,
	"actor.ErrNameTaken":             actor.ErrNameTaken,
	"actor.ErrNoThread":              actor.ErrNoThread,
	"actor.ErrNotFound":              actor.ErrNotFound,
	"actor.ErrReplyType":             actor.ErrReplyType,
	"actor.ErrRunning":               actor.ErrRunning,
	"actor.ErrStashFull":             actor.ErrStashFull,
	"actor.ErrStopped":               actor.ErrStopped,
	"future.ErrAbandoned":            future.ErrAbandoned,
	"future.ErrCanceled":             future.ErrCanceled,
	"future.ErrCompleted":            future.ErrCompleted,
	"future.ErrMoved":                future.ErrMoved,
	"remote.ErrNoWorkers":            ErrNoWorkers,
	"remote.ErrNodeLost":             ErrNodeLost,
	"remote.ErrNotRegistered":        ErrNotRegistered,
	"remote.ErrTooLarge":             ErrTooLarge,
	"supervision.ErrTooManyRestarts": supervision.ErrTooManyRestarts,
	"threadpool.ErrCanceled":         threadpool.ErrCanceled,
	"threadpool.ErrClosed":           threadpool.ErrClosed,
	"threadpool.ErrQueueFull":        threadpool.ErrQueueFull,
	"threadpool.ErrStillStopping":    threadpool.ErrStillStopping,
	"transfer.ErrClosed":             transfer.ErrClosed,
	"transfer.ErrEmpty":              transfer.ErrEmpty,
	"transfer.ErrFull":               transfer.ErrFull,
	"transfer.ErrTaken":              transfer.ErrTaken,
}

func init() {
	RegisterType[*supervision.RemoteException]()
	RegisterType[*threadpool.ItemError]()
	RegisterType[*Crash]()
	for name, err := range sentinels {
		RegisterError("cloister/"+name, err)
	}
}
