package remote

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
	"github.com/cloister-go/cloister/transfer"
)

// version changes whenever the records, or the encoding of values, do.
const version = 1

// The records between a pool and a worker process or node.
//
// A worker process takes whatever it is sent, since its journal says afterwards what
// it had started. A node has no journal, so it is sent a task only when it has just
// claimed one: every task that a lost node had was starting or running, and the rest
// never left the pool's queue.
const (
	recHello   = link.FirstKind + iota // pool: version, and perhaps the order for a bootloader
	recReady                           // worker: its capacity
	recRefuse                          // worker: an outcome that says why it will not serve
	recOffer                           // pool to node: there is a task
	recClaim                           // node: a worker is set aside for it; its capacity now
	recPass                            // pool to node: the task has gone elsewhere
	recOrder                           // pool: run this
	recCancel                          // pool: end that order's context
	recOutcome                         // worker: how an order ended
	recBye                             // either: nothing more is coming
)

// A reader takes fields off a record. After a fault it yields zeros.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) skip(n int) {
	if n < 0 {
		r.rest, r.bad = nil, true
	} else {
		r.rest = r.rest[n:]
	}
}

func (r *reader) number() uint64 {
	v, n := protowire.ConsumeVarint(r.rest)
	r.skip(n)
	return v
}

func (r *reader) bytes() []byte {
	v, n := protowire.ConsumeBytes(r.rest)
	r.skip(n)
	return v
}

func (r *reader) err() error {
	if r.bad {
		return link.ErrProtocol
	}
	return nil
}

func number(n uint64) []byte { return binary.AppendUvarint(nil, n) }

func parseCapacity(body []byte) int { return int(min(max((&reader{rest: body}).number(), 1), 1<<16)) }

// An order is one task to run.
type order struct {
	id, slot uint64
	name     []byte
	shape    [16]byte
	timeout  time.Duration // 0 if it has no deadline
	span     []byte        // from encodeSpan
	arg      []byte
}

// head appends all of the order but its argument, which follows.
func (o *order) head(buf []byte) []byte {
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, o.id), o.slot)
	buf = protowire.AppendBytes(protowire.AppendBytes(buf, o.name), o.shape[:])
	buf = binary.AppendUvarint(buf, uint64(o.timeout))
	return protowire.AppendBytes(buf, o.span)
}

func (o *order) parse(body []byte) error {
	r := reader{rest: body}
	*o = order{id: r.number(), slot: r.number(), name: r.bytes()}
	copy(o.shape[:], r.bytes())
	o.timeout = time.Duration(r.number())
	o.span = r.bytes()
	o.arg = r.rest
	return r.err()
}

// context gives ctx the order's trace and deadline.
func (o *order) context(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx = withSpan(ctx, o.span)
	if o.timeout > 0 {
		return context.WithTimeout(ctx, o.timeout)
	}
	return ctx, func() {}
}

// An outcome is how an order ended.
type outcome struct {
	id      uint64
	kind    outcomeKind
	took    time.Duration
	payload []byte
}

type outcomeKind uint64

const (
	returned outcomeKind = iota
	failed
	panicked
	declined // it never started, and can go elsewhere
)

// A refusal is the error of a node's own pool that would not take a task.
type refusal struct{ error }

func refused(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*transfer.Error)) {
		return err // about the task, not the pool
	}
	return refusal{err}
}

var panicValues = wire.For[any]()

func newOutcome(id uint64, result []byte, err error) outcome {
	switch err := err.(type) { //nolint:errorlint // a wrapped one is an ordinary error
	case nil:
		return outcome{id: id, kind: returned, payload: result}
	case refusal:
		return outcome{id: id, kind: declined}
	case *supervision.RemoteException:
		var buf []byte
		for _, text := range []string{err.RemoteClass(), err.RemoteMessage(), err.RemoteStack()} {
			buf = protowire.AppendString(buf, text[:min(len(text), 256<<10)])
		}
		if whole, err := panicValues.Append(buf, err.RemoteValue(), MaxMessageSize); err == nil {
			buf = whole
		}
		return outcome{id: id, kind: panicked, payload: buf}
	default:
		return outcome{id: id, kind: failed, payload: wire.AppendError(nil, err, MaxMessageSize)}
	}
}

// head appends all of the outcome but its payload, which follows.
func (o *outcome) head(buf []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(buf, o.id), uint64(o.kind)), uint64(o.took))
}

func (o *outcome) send(l *link.Link, kind byte) {
	var buf [32]byte
	l.Send(kind, o.head(buf[:0]), o.payload)
}

func parseOutcome(body []byte) (outcome, error) {
	r := reader{rest: body}
	o := outcome{id: r.number(), kind: outcomeKind(r.number()), took: time.Duration(r.number())}
	o.payload, r.bad = r.rest, r.bad || o.kind > declined
	return o, r.err()
}

// err returns the task's error, which for a panic is a *supervision.RemoteException.
func (o *outcome) err() error {
	switch o.kind {
	case returned:
		return nil
	case panicked:
		r := reader{rest: o.payload}
		class, message, stack := r.bytes(), r.bytes(), r.bytes()
		value, err := panicValues.Decode(r.rest, MaxMessageSize)
		if err != nil {
			value = nil
		}
		return supervision.NewRemoteException(string(class), string(message), string(stack), value)
	default:
		err, malformed := wire.DecodeError(o.payload, MaxMessageSize)
		if malformed != nil || err == nil {
			return fmt.Errorf("remote: the task failed, and its error cannot be read: %w", cmp.Or(malformed, link.ErrProtocol))
		}
		return err
	}
}

// greet checks a pool's first record, and returns its bootloader: the zero order if it
// has none.
func greet(body []byte) (boot order, err error) {
	r := reader{rest: body}
	if v := r.number(); v != version {
		err = fmt.Errorf("remote: the pool speaks version %d of the protocol and the worker %d; deploy the same Cloister on both sides", v, version)
	} else if len(r.rest) > 0 {
		err = boot.parse(r.rest)
	}
	return boot, err
}
