package remote

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/wire"
	_ "github.com/cloister-go/cloister/internal/wellknown" // the standard library's errors
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

// A route is a registered task.
type route struct {
	name  string
	shape [16]byte // of its argument and result types
	codec any      // a *pool.Codec[A, R]

	// call runs it here, and submit in a pool. Each takes and gives encoded values.
	call   func(ctx context.Context, arg []byte) ([]byte, error)
	submit func(ctx context.Context, p *threadpool.Pool, arg []byte) ([]byte, error)
}

var (
	registering sync.Mutex
	byName      atomic.Pointer[map[string]*route] // replaced, never changed
	byFunc      sync.Map                          // layout.FuncID → *route
)

// Register lets fn run in other processes, under a name that is the same in all of
// them. Call it from init, or at any rate before [ServeIfWorker]. It panics if fn
// is nil or captures variables, or if the name or the function is already taken by
// a different registration.
func Register[A, R any](name string, fn func(context.Context, A) (R, error)) {
	register(name, fn, fn, func(ctx context.Context, p *threadpool.Pool, arg A) (R, error) {
		f, err := threadpool.Submit(ctx, p, fn, arg)
		if err != nil {
			var zero R
			return zero, refused(err)
		}
		return f.Await(context.Background())
	})
}

// RegisterWith is [Register] for the function of a threadpool.MapWith.
func RegisterWith[E, A, R any](name string, fn func(context.Context, E, A) (R, error)) {
	call := func(ctx context.Context, arg pool.Pair[E, A]) (R, error) { return fn(ctx, arg.Env, arg.Item) }
	register(name, fn, call, func(ctx context.Context, p *threadpool.Pool, arg pool.Pair[E, A]) (R, error) {
		out, err := threadpool.MapWith(ctx, p, arg.Env, []A{arg.Item}, fn)
		if item, ok := err.(*threadpool.ItemError); ok { //nolint:errorlint // only Map's own
			var zero R
			return zero, item.Err
		} else if err != nil {
			var zero R
			return zero, refused(err)
		}
		return out[0], nil
	})
}

func register[F, A, R any](name string, fn F, call func(context.Context, A) (R, error), submit func(context.Context, *threadpool.Pool, A) (R, error)) {
	id := layout.FuncID(fn)
	if name == "" || id == 0 {
		panic(fmt.Sprintf("remote: Register(%q) needs a name and a function", name))
	}
	if err := deepcopy.CheckFunc(fn); err != nil {
		panic(fmt.Errorf("remote: Register(%q): %w", name, err))
	}

	args, results := wire.For[A](), wire.For[R]()
	argShape, resultShape := args.Fingerprint(), results.Fingerprint()
	sum := sha256.Sum256(append(argShape[:], resultShape[:]...))
	r := &route{name: name, shape: [16]byte(sum[:])}
	r.codec = &pool.Codec[A, R]{
		Route:  r,
		Encode: func(arg A) ([]byte, error) { return args.Append(nil, arg, MaxMessageSize) },
		Decode: func(data []byte) (R, error) { return results.Decode(data, MaxMessageSize) },
	}
	run := func(data []byte, fn func(A) (R, error)) ([]byte, error) {
		arg, err := args.Decode(data, MaxMessageSize)
		if err != nil {
			return nil, fmt.Errorf("remote: the argument of %q: %w", name, err)
		}
		v, err := fn(arg)
		if err != nil {
			return nil, err
		}
		if data, err = results.Append(nil, v, MaxMessageSize); err != nil {
			return nil, fmt.Errorf("%w (in the result)", err)
		}
		return data, nil
	}
	r.call = func(ctx context.Context, data []byte) ([]byte, error) {
		return run(data, func(arg A) (R, error) { return call(ctx, arg) })
	}
	r.submit = func(ctx context.Context, p *threadpool.Pool, data []byte) ([]byte, error) {
		return run(data, func(arg A) (R, error) { return submit(ctx, p, arg) })
	}

	registering.Lock()
	defer registering.Unlock()
	named := maps.Collect(maps.All(routes()))
	found, _ := byFunc.Load(id)
	sameFunc, _ := found.(*route)
	sameName := named[name]
	switch {
	case sameName != sameFunc:
		panic(fmt.Sprintf("remote: Register(%q): that name or that function is already registered; give each function one name", name))
	case sameName == nil:
		named[name] = r
		byName.Store(&named)
		byFunc.Store(id, r)
	}
}

func routes() map[string]*route {
	if named := byName.Load(); named != nil {
		return *named
	}
	return nil
}

// routeOf returns the route of a function.
func routeOf(fn any) (*route, error) {
	if r, ok := byFunc.Load(layout.FuncID(fn)); ok {
		return r.(*route), nil
	}
	name := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name()
	return nil, fmt.Errorf("%w: pass %s to remote.Register, or to RegisterWith, in an init function", ErrNotRegistered, name)
}

// routeNamed returns the route that a peer asks for.
func routeNamed(name []byte, shape [16]byte) (*route, error) {
	r := routes()[string(name)]
	if r == nil {
		return nil, fmt.Errorf("%w: the worker has no task %q; register it there too, before ServeIfWorker or Serve", ErrNotRegistered, name)
	}
	if r.shape != shape {
		return nil, fmt.Errorf("%w: the worker's %q has different argument or result types; deploy the same version on both sides", ErrNotRegistered, name)
	}
	return r, nil
}

// RegisterType lets values of T cross inside an interface, as a field, an error or
// a panic value. Both sides need it. The basic types, and every type that a
// registered task's argument or result mentions, are known already.
func RegisterType[T any]() { wire.For[T]() }

// RegisterError lets a sentinel error keep its identity between processes, under a
// name that is the same in all of them. Cloister's, and the standard library's
// common ones, are known already. It panics if another error has the name.
func RegisterError(name string, sentinel error) {
	if err := wire.RegisterSentinel(name, sentinel); err != nil {
		panic(err)
	}
}

func init() {
	RegisterType[*supervision.RemoteException]()
	RegisterType[*threadpool.ItemError]()
	RegisterType[*Crash]()
	for name, err := range map[string]error{
		"future.ErrCanceled": future.ErrCanceled, "future.ErrAbandoned": future.ErrAbandoned,
		"threadpool.ErrCanceled": threadpool.ErrCanceled, "threadpool.ErrClosed": threadpool.ErrClosed,
		"threadpool.ErrQueueFull": threadpool.ErrQueueFull, "transfer.ErrClosed": transfer.ErrClosed,
		"remote.ErrNotRegistered": ErrNotRegistered, "remote.ErrTooLarge": ErrTooLarge,
		"remote.ErrNodeLost": ErrNodeLost, "remote.ErrNoWorkers": ErrNoWorkers,
	} {
		RegisterError("cloister/"+name, err)
	}
}
