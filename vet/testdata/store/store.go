package store

import (
	"context"
	"sync"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/vet/testdata/store/cache"
)

type Feed = cache.Feed

func Save(key string) { remember(key) }

func remember(key string) { cache.Put(key) }

var mu sync.Mutex

func Enter() { mu.Lock() }
func Leave() { mu.Unlock() }

func Exclusively(fn func()) {
	mu.Lock()
	defer mu.Unlock()
	fn()
}

func Twice(fn func()) { fn(); fn() }

func Each(yield func(int) bool) { Exclusively(func() { yield(1) }) }

type List[T any] struct{ items []T }

func (l *List[T]) Add(v T) { l.items = append(l.items, v) }

type Tally struct {
	mu sync.Mutex
	n  int
}

func (t *Tally) Add() {
	t.mu.Lock()
	t.n++
	t.mu.Unlock()
}

type saver struct{}

func (saver) Receive(_ context.Context, key string) (int, error) { Save(key); return 0, nil }

func NewSaver(context.Context, int) (actor.Actor[string, int], error) { return saver{}, nil }
