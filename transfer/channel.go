package transfer

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/queue"
	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/rules"
)

var (
	// ErrClosed is returned on sending to a closed [Channel], and on receiving
	// from one that is closed and empty.
	ErrClosed = errors.New("transfer: channel is closed")
	// ErrFull is returned by [Channel.TrySend] when there is no room.
	ErrFull = errors.New("transfer: channel is full; use Send to wait for room")
	// ErrEmpty is returned by [Channel.TryRecv] when there is no value.
	ErrEmpty = errors.New("transfer: channel is empty; use Recv to wait for a value")

	errNoChannel = errors.New("transfer: nil or zero Channel; make it with NewChannel")
)

const defaultCapacity = 16

// A Channel is a bounded FIFO between any number of senders and receivers, which
// copies each value as it is sent. Sent to another thread, it is the same
// Channel there.
type Channel[T any] struct {
	_      rules.Handle
	copier deepcopy.Copier[T]
	queue  *queue.Queue[item[T]]
}

type item[T any] struct {
	value   T
	receipt *deepcopy.Receipt
}

// NewChannel returns a Channel that holds up to capacity values; 0 means 16.
func NewChannel[T any](capacity int) (*Channel[T], error) {
	if capacity < 0 {
		return nil, fmt.Errorf("transfer: channel capacity is %d; use a positive number, or 0 for %d", capacity, defaultCapacity)
	}
	if capacity == 0 {
		capacity = defaultCapacity
	}
	c := &Channel[T]{copier: deepcopy.For[T](), queue: new(queue.Queue[item[T]])}
	c.queue.Init(capacity, new(queue.Anyone))
	return c, nil
}

// Send copies v into the channel, waiting while it is full. If Send returns an
// error, nothing was sent.
func (c *Channel[T]) Send(ctx context.Context, v T) error {
	if err := park.Reason(ctx); err != nil {
		return err
	}
	return c.send(ctx, v, true)
}

// TrySend is Send, but returns [ErrFull] instead of waiting.
func (c *Channel[T]) TrySend(v T) error { return c.send(context.Background(), v, false) }

func (c *Channel[T]) send(ctx context.Context, v T, block bool) error {
	if c == nil || c.queue == nil {
		return errNoChannel
	}
	var p item[T]
	var err error
	if p.value, p.receipt, err = c.copier.Copy(v); err != nil {
		return err
	}
	if err := c.queue.Push(ctx, p, block); err != nil {
		p.receipt.Undo()
		return channelError(err)
	}
	return nil
}

// Recv returns the next value, waiting while the channel is empty. After Close
// it returns the values that are left, and then [ErrClosed].
func (c *Channel[T]) Recv(ctx context.Context) (T, error) {
	if err := park.Reason(ctx); err != nil {
		var zero T
		return zero, err
	}
	return c.recv(ctx, true)
}

// TryRecv is Recv, but returns [ErrEmpty] instead of waiting.
func (c *Channel[T]) TryRecv() (T, error) { return c.recv(context.Background(), false) }

func (c *Channel[T]) recv(ctx context.Context, block bool) (T, error) {
	var p item[T]
	if c == nil || c.queue == nil {
		return p.value, errNoChannel
	}
	if err := c.queue.Pop(ctx, &p, block); err != nil {
		return p.value, channelError(err)
	}
	if p.receipt != nil {
		resolver.Deliver(p.receipt, park.Current())
	}
	return p.value, nil
}

func channelError(err error) error {
	switch {
	case errors.Is(err, queue.ErrClosed):
		return ErrClosed
	case errors.Is(err, queue.ErrFull):
		return ErrFull
	case errors.Is(err, queue.ErrEmpty):
		return ErrEmpty
	}
	return err
}

// All yields values as Recv does, until the channel is closed and empty. If ctx
// ends first, it yields that error once and stops.
func (c *Channel[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			v, err := c.Recv(ctx)
			if err == ErrClosed || !yield(v, err) || err != nil { //nolint:errorlint // a context's cause may wrap it
				return
			}
		}
	}
}

// Close refuses further sends and wakes everyone who waits. It may be repeated.
func (c *Channel[T]) Close() { c.queue.Close() }

// IsClosed reports whether Close has been called.
func (c *Channel[T]) IsClosed() bool { return c.queue.Closed() }

// Len returns the number of values in the channel.
func (c *Channel[T]) Len() int { return c.queue.Len() }

// Cap returns the most values that the channel holds.
func (c *Channel[T]) Cap() int { return c.queue.Limit() }
