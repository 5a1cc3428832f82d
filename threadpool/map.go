package threadpool

import (
	"context"
	"errors"
	"fmt"
)

// An ItemError is the failure of one item of a [Map], [Stream] or the like. Index counts
// the items from 0, in the order that the call or stage read them.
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
	return (&mapping[struct{}, A, R]{items: items, plain: fn}).run(ctx, p)
}

// MapWith is Map for items that need the same extra data. Each gets its own copy
// of env, so wrap a large one that is only read in transfer.Share.
func MapWith[E, A, R any](ctx context.Context, p *Pool, env E, items []A, fn func(context.Context, E, A) (R, error)) ([]R, error) {
	return (&mapping[E, A, R]{items: items, env: env, with: fn}).run(ctx, p)
}

// ForEach is Map for a function that is run for its effect alone. A pool of nodes refuses it.
func ForEach[A any](ctx context.Context, p *Pool, items []A, fn func(context.Context, A) error) error {
	e, err := accepting(ctx, p, fn == nil)
	if err != nil {
		return err
	}
	if e.Config.NoSeats != nil {
		return errors.New("threadpool: a node runs only registered functions, which have a result; use Map with one that returns struct{}")
	}
	_, err = MapWith(ctx, p, fn, items, forEffect[A])
	return err
}

func forEffect[A any](ctx context.Context, fn func(context.Context, A) error, item A) (struct{}, error) {
	return struct{}{}, fn(ctx, item)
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
