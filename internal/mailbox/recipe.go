package mailbox

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// ErrNilFunc is wrapped by the error about a function that is missing.
var ErrNilFunc = errors.New("the function is nil; pass one")

// A Recipe is a function and its argument, kept so that each incarnation can have a fresh
// copy of them.
type Recipe[F, A any] struct {
	fn      F
	arg     A
	Receipt *deepcopy.Receipt
}

// NewRecipe copies fn and arg.
func NewRecipe[F, A any](fn F, arg A) (r Recipe[F, A], err error) {
	r.fn, r.arg, r.Receipt, err = deepcopy.ForCall[F, A]().Copy(fn, arg)
	resolver.Relay(r.Receipt)
	return r, err
}

// Fresh returns a copy for m.
func (r *Recipe[F, A]) Fresh(m *Mailbox) (F, A, error) {
	fn, arg, receipt, err := deepcopy.ForCall[F, A]().Recopy(r.fn, r.arg)
	resolver.Deliver(receipt, &m.caller)
	return fn, arg, err
}

// A Bootloader is user code that runs first in every incarnation. The nil one does nothing.
type Bootloader struct {
	call    func(context.Context, *Mailbox) error
	receipt *deepcopy.Receipt
}

// NewBootloader copies fn and arg.
func NewBootloader[A any](fn func(context.Context, A) error, arg A) (*Bootloader, error) {
	if fn == nil {
		return nil, ErrNilFunc
	}
	recipe, err := NewRecipe(fn, arg)
	if err != nil {
		return nil, err
	}
	return &Bootloader{receipt: recipe.Receipt, call: func(ctx context.Context, m *Mailbox) error {
		fn, arg, err := recipe.Fresh(m)
		if err != nil {
			return err
		}
		return fn(ctx, arg)
	}}, nil
}

// Undo gives back whatever moved with the argument and has not been delivered.
func (b *Bootloader) Undo() {
	if b != nil {
		b.receipt.Undo()
	}
}

// Run calls the function in m's turn.
func (b *Bootloader) Run(ctx context.Context, m *Mailbox) error {
	if b == nil {
		return nil
	}
	return b.call(ctx, m)
}
