package threadpool

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// An ItemError is the failure of one item of a [Map] or [MapWith].
type ItemError struct {
	Index int
	Err   error
}

func (e *ItemError) Error() string { return fmt.Sprintf("threadpool: item %d: %v", e.Index, e.Err) }

// Unwrap returns the item's own error.
func (e *ItemError) Unwrap() error { return e.Err }

// Map runs fn on every item and returns the results in the same order. Each item
// is one task and one transfer, copied as its turn comes, so items must not change
// until Map returns. Tiny items are run in batches and uneven ones are shared out,
// with nothing to tune.
//
// If an item fails, Map skips those that have not started, ends the context of
// those that are running, waits for them, and returns an [*ItemError]. It does the
// same, with the context's error, if ctx ends. Nothing reads items after it returns.
func Map[A, R any](ctx context.Context, p *Pool, items []A, fn func(context.Context, A) (R, error)) ([]R, error) {
	e, err := check(ctx, p, fn, fn == nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(p)
	if e.Shipper != nil {
		return shipEach[A, R](ctx, e, fn, len(items), func(i int) A { return items[i] })
	}
	return (&mapping[struct{}, A, R]{items: items, plain: fn}).run(ctx, e)
}

// MapWith is Map for items that need the same extra data. Each gets its own copy
// of env, so wrap a large one that is only read in transfer.Share.
func MapWith[E, A, R any](ctx context.Context, p *Pool, env E, items []A, fn func(context.Context, E, A) (R, error)) ([]R, error) {
	e, err := check(ctx, p, fn, fn == nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(p)
	if e.Shipper != nil {
		return shipEach[pool.Pair[E, A], R](ctx, e, fn, len(items), func(i int) pool.Pair[E, A] { return pool.Pair[E, A]{Env: env, Item: items[i]} })
	}
	return (&mapping[E, A, R]{items: items, env: env, with: fn}).run(ctx, e)
}

// MapValues is Map over the values of a Go map, and keeps its keys. The error of
// an item names its key.
func MapValues[K comparable, A, R any](ctx context.Context, p *Pool, items map[K]A, fn func(context.Context, A) (R, error)) (map[K]R, error) {
	keys, values := make([]K, 0, len(items)), make([]A, 0, len(items))
	for k, v := range items {
		keys, values = append(keys, k), append(values, v)
	}
	results, err := Map(ctx, p, values, fn)
	if item, ok := errors.AsType[*ItemError](err); ok && error(item) == err { //nolint:errorlint // only Map's own
		return nil, fmt.Errorf("threadpool: key %v: %w", keys[item.Index], item.Err)
	}
	if err != nil {
		return nil, err
	}
	out := make(map[K]R, len(keys))
	for i, k := range keys {
		out[k] = results[i]
	}
	return out, nil
}

// A mapping is the typed side of a batch. It has one of plain and with: a wrapper
// from one to the other would cost a tiny item a third of its time.
type mapping[E, A, R any] struct {
	items []A
	out   []R
	env   E
	plain func(context.Context, A) (R, error)
	with  func(context.Context, E, A) (R, error)

	envs    deepcopy.Copier[E]
	args    deepcopy.Copier[A]
	results deepcopy.Copier[R]
	flat    bool // none of the three needs more than assignment
}

func (m *mapping[E, A, R]) run(ctx context.Context, e *pool.Engine) ([]R, error) {
	m.out = make([]R, len(m.items))
	if len(m.items) == 0 {
		return m.out, nil
	}
	m.envs, m.args, m.results = deepcopy.For[E](), deepcopy.For[A](), deepcopy.For[R]()
	m.flat = m.envs.Flat() && m.args.Flat() && m.results.Flat()
	index, err := e.RunBatch(ctx, m, len(m.items))
	switch {
	case err == nil:
		return m.out, nil
	case index >= 0:
		return nil, &ItemError{Index: index, Err: err}
	}
	return nil, err
}

// Run implements pool.Items.
func (m *mapping[E, A, R]) Run(ctx context.Context, r *pool.Runner, end int) (err error) {
	if m.flat && m.plain != nil {
		return runPlain(ctx, r, m.plain, m.items[:end], m.out[:end])
	}
	for ; r.At < end && !r.Stopped(); r.At++ {
		if !m.flat {
			m.out[r.At], err = m.copied(ctx, r, r.At)
		} else if m.out[r.At], err = m.with(ctx, m.env, m.items[r.At]); err != nil {
			err = promise.ExportError(err)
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
			return promise.ExportError(err)
		}
		out[i], r.At = v, int(i+1)
	}
	return nil
}

// copied runs one item whose types need copying.
func (m *mapping[E, A, R]) copied(ctx context.Context, r *pool.Runner, i int) (v R, err error) {
	arg, moved, err := m.args.Copy(m.items[i])
	if err != nil {
		return v, err
	}
	env, movedEnv, err := m.envs.Copy(m.env)
	if err != nil {
		moved.Undo()
		return v, fmt.Errorf("%w (in env)", err)
	}
	promise.Deliver(moved, r.Cell.Party())
	promise.Deliver(movedEnv, r.Cell.Party())
	if m.plain != nil {
		v, err = m.plain(ctx, arg)
	} else {
		v, err = m.with(ctx, env, arg)
	}
	return promise.Export(m.results, v, err)
}
