package pinned

import (
	"context"
	"errors"

	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// ErrNilFunc is wrapped by the error about a function that is missing.
var ErrNilFunc = errors.New("the function is nil; pass one")

// A Stock is an argument that is kept so that each incarnation can have a fresh
// copy of it.
type Stock[A any] struct {
	arg     A
	Receipt *deepcopy.Receipt
}

// NewStock copies arg.
func NewStock[A any](arg A) (Stock[A], error) {
	dup, receipt, err := deepcopy.For[A]().Copy(arg)
	promise.Relay(receipt)
	return Stock[A]{dup, receipt}, err
}

// Value returns the argument itself, for the caller to copy.
func (s *Stock[A]) Value() A { return s.arg }

// Fresh returns a copy for c.
func (s *Stock[A]) Fresh(c *Cell) (A, error) {
	dup, receipt, err := deepcopy.For[A]().Copy(s.arg)
	promise.Deliver(receipt, &c.party)
	return dup, err
}

// A Bootloader is user code that runs first in every incarnation.
type Bootloader struct {
	call    func(context.Context, *Cell) error
	receipt *deepcopy.Receipt
}

// NewBootloader checks fn and copies arg.
func NewBootloader[A any](fn func(context.Context, A) error, arg A) (*Bootloader, error) {
	if fn == nil {
		return nil, ErrNilFunc
	}
	if err := deepcopy.CheckFunc(fn); err != nil {
		return nil, err
	}
	stock, err := NewStock(arg)
	if err != nil {
		return nil, err
	}
	return &Bootloader{receipt: stock.Receipt, call: func(ctx context.Context, c *Cell) error {
		arg, err := stock.Fresh(c)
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

func (b *Bootloader) run(ctx context.Context, c *Cell) error {
	if b == nil {
		return nil
	}
	return b.call(ctx, c)
}
