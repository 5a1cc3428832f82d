package main

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/actor"
)

var (
	errShort   = errors.New("not enough in stock")
	errUnknown = errors.New("no such item")
)

// An entry records an item's count, or if Count is nil asks for it.
type entry struct {
	Item  string
	Count *int
}

type ledgerRef = *actor.Ref[entry, int]

// newLedger makes the actor that keeps what must outlive a failure. It does nothing
// that could fail.
func newLedger(context.Context, struct{}) (actor.Actor[entry, int], error) {
	counts := map[string]int{}
	return actor.Func[entry, int](func(_ context.Context, e entry) (int, error) {
		if e.Count != nil {
			counts[e.Item] = *e.Count
		}
		return counts[e.Item], nil
	}), nil
}

// A change is a request to an item. The zero change only reads.
type change struct {
	Add   int  `json:"add"`
	Split *int `json:"split"`
}

type itemRef = *actor.Ref[change, int]

// An item is the actor that does the risky work.
type item struct {
	Name   string
	Ledger ledgerRef
	count  int
}

// newItem runs again at each restart, and reads the last good count.
func newItem(ctx context.Context, it item) (_ actor.Actor[change, int], err error) {
	it.count, err = it.Ledger.Ask(ctx, entry{Item: it.Name})
	return &it, err
}

func (it *item) Receive(ctx context.Context, c change) (int, error) {
	if it.count+c.Add < 0 {
		return 0, errShort
	}
	it.count += c.Add
	if c.Split != nil {
		it.count /= max(*c.Split, 0) // the bug: this panics with the addition already made
	}
	// The change has been made, so it is recorded even if the client has gone.
	return it.count, it.Ledger.Tell(context.WithoutCancel(ctx), entry{it.Name, &it.count})
}

// A lookup asks the warehouse for an item's actor.
type lookup struct {
	Name   string
	Create bool
}

// A warehouse is the parent of the items.
type warehouse struct {
	Ledger ledgerRef
	Group  *actor.Group
	items  map[string]itemRef
}

func newWarehouse(_ context.Context, w warehouse) (actor.Actor[lookup, itemRef], error) {
	w.items = map[string]itemRef{}
	return &w, nil
}

func (w *warehouse) Receive(ctx context.Context, l lookup) (itemRef, error) {
	if ref := w.items[l.Name]; ref != nil {
		return ref, nil
	}
	if !l.Create {
		return nil, errUnknown
	}
	ref, err := actor.Spawn(ctx, newItem, item{Name: l.Name, Ledger: w.Ledger}, actor.WithGroup(w.Group))
	if err == nil {
		w.items[l.Name] = ref
	}
	return ref, err
}
