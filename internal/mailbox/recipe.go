package mailbox

import (
	"context"
	"errors"
	"fmt"
	"reflect"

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
	// With returns a Bootloader of the same function with another argument.
	With func(arg any) (*Bootloader, error)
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
	with := func(arg any) (*Bootloader, error) {
		typed, err := ArgumentAs[A](arg)
		if err != nil {
			return nil, err
		}
		return NewBootloader(fn, typed)
	}
	return &Bootloader{receipt: recipe.Receipt, With: with, call: func(ctx context.Context, m *Mailbox) error {
		fn, arg, err := recipe.Fresh(m)
		if err != nil {
			return err
		}
		return fn(ctx, arg)
	}}, nil
}

// ArgumentAs returns a new argument for a bootloader, if it is of the right type.
func ArgumentAs[A any](arg any) (A, error) {
	typed, ok := arg.(A)
	if t := reflect.TypeFor[A](); !ok && (arg != nil || t.Kind() != reflect.Interface) {
		return typed, fmt.Errorf("its argument is of type %v, not %T; pass one of those", t, arg)
	}
	return typed, nil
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
