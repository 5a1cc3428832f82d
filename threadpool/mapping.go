package threadpool

import (
	"context"
	"fmt"
	"runtime"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// A mapping is the typed side of a batch. It has one of plain and with: a wrapper from one
// to the other would cost a tiny item a third of its time.
type mapping[E, A, R any] struct {
	items []A
	out   []R
	env   E
	plain func(context.Context, A) (R, error)
	with  func(context.Context, E, A) (R, error)

	envs      deepcopy.Copier[E]
	args      deepcopy.Copier[A]
	results   deepcopy.Copier[R]
	movedEnv  *deepcopy.Receipt
	stateless bool // the function needs no copy for each item
	flat      bool // nor does anything else
}

func (m *mapping[E, A, R]) run(ctx context.Context, p *Pool) ([]R, error) {
	e, err := accepting(ctx, p, m.plain == nil && m.with == nil)
	if err != nil {
		return nil, err
	}
	m.out = make([]R, len(m.items))
	index, err := e.RunBatch(ctx, m, len(m.items))
	m.movedEnv.Undo() // unless an item has taken it
	runtime.KeepAlive(p)
	switch {
	case err == nil:
		return m.out, nil
	case index >= 0:
		return nil, &ItemError{Index: index, Err: err}
	}
	return nil, err
}

// Code implements pool.Items.
func (m *mapping[E, A, R]) Code() uintptr {
	if m.plain != nil {
		return pool.CodeOf(m.plain)
	}
	return pool.CodeOf(m.with)
}

// Call implements pool.Items.
func (m *mapping[E, A, R]) Call(i int) (fn, arg, result any) {
	if m.plain != nil {
		return pool.Func[A, R](m.plain), &m.items[i], &m.out[i]
	}
	return m.with, &pool.Pair[E, A]{Env: m.env, Item: m.items[i]}, &m.out[i]
}

// Prepare implements pool.Items.
func (m *mapping[E, A, R]) Prepare() (err error) {
	m.envs, m.args, m.results = deepcopy.For[E](), deepcopy.For[A](), deepcopy.For[R]()
	if m.plain != nil {
		m.stateless, err = prepareFunc(&m.plain)
	} else {
		m.stateless, err = prepareFunc(&m.with)
	}
	if err != nil {
		return err
	}
	m.flat = m.stateless && m.envs.Flat() && m.args.Flat() && m.results.Flat()
	if m.env, m.movedEnv, err = m.envs.Copy(m.env); err != nil {
		return fmt.Errorf("%w (in env)", err)
	}
	resolver.Relay(m.movedEnv)
	return nil
}

// prepareFunc checks that *fn can cross. If one copy can serve every item, it puts that in
// its place and reports true.
func prepareFunc[F any](fn *F) (stateless bool, _ error) {
	dup, _, moved, err := deepcopy.ForCall[F, struct{}]().Copy(*fn, struct{}{})
	moved.Undo()
	if stateless = err == nil && deepcopy.Stateless(dup); stateless {
		*fn = dup
	}
	return stateless, err
}

// Run implements pool.Items.
func (m *mapping[E, A, R]) Run(ctx context.Context, r *pool.Runner, end int) (err error) {
	if m.flat && m.plain != nil {
		return runPlain(ctx, r, m.plain, m.items[:end], m.out[:end])
	}
	for ; r.At < end && !r.Stopped(); r.At++ {
		if !m.flat {
			m.out[r.At], err = m.copied(ctx, r, m.items[r.At])
		} else if m.out[r.At], err = m.with(ctx, m.env, m.items[r.At]); err != nil {
			err = fault.ExportError(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runPlain is Run for the tiniest items, with nothing in the loop but the call.
func runPlain[A, R any](ctx context.Context, r *pool.Runner, fn func(context.Context, A) (R, error), items []A, out []R) error {
	out = out[:len(items)]
	for i := uint(r.At); i < uint(len(items)) && !r.Stopped(); i++ {
		v, err := fn(ctx, items[i])
		if err != nil {
			return fault.ExportError(err)
		}
		out[i], r.At = v, int(i+1)
	}
	return nil
}

// copied runs one item that needs copying.
func (m *mapping[E, A, R]) copied(ctx context.Context, r *pool.Runner, item A) (v R, err error) {
	plain, with := m.plain, m.with
	var moved *deepcopy.Receipt
	switch {
	case m.stateless:
		item, moved, err = m.args.Copy(item)
	case plain != nil:
		plain, item, moved, err = deepcopy.ForCall[func(context.Context, A) (R, error), A]().Copy(plain, item)
	default:
		with, item, moved, err = deepcopy.ForCall[func(context.Context, E, A) (R, error), A]().Copy(with, item)
	}
	if err != nil {
		return v, err
	}
	env, movedEnv, err := m.envs.Recopy(m.env)
	if err != nil {
		moved.Undo()
		return v, fmt.Errorf("%w (in env)", err)
	}
	resolver.Deliver(moved, r.Caller())
	resolver.Deliver(movedEnv, r.Caller())
	if plain != nil {
		v, err = plain(ctx, item)
	} else {
		v, err = with(ctx, env, item)
	}
	return fault.Export(m.results, v, err)
}
