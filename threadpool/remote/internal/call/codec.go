// Package call encodes a task for another process, runs it there, and encodes how it
// ended.
package call

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/transfer"
)

// A Codec is the pool.Codec of one kind of peer.
type Codec struct {
	format    wire.Format
	constants table[uintptr, *Function] // functions that capture nothing, by layout.FuncID
}

var (
	// ForProcesses names functions, types and sentinels by their place in the executable.
	ForProcesses = &Codec{format: wire.Format{Limit: transport.MaxValueSize, Alloc: transport.Alloc, SameProgram: true}}
	// ForNodes knows only what is registered, and accepts bytes from anyone.
	ForNodes = &Codec{format: wire.Format{Limit: transport.MaxValueSize, Alloc: transport.Alloc}}
)

// A Call is an encoded function and argument: the payload of a pool.Request.
type Call struct {
	Function *Function
	Body     transport.Buffer

	inline [48]byte // holds a short Body
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// Release gives up c, which will not be sent again.
func (c *Call) Release() {
	if len(c.Body.Data) > len(c.inline) {
		c.Body.Release() // an Outbox may still refer to it
	} else {
		calls.Put(c)
	}
}

// Encode returns the *Call of fn with the argument that arg points to.
func (c *Codec) Encode(fn, arg any) (payload any, err error) {
	f, err := c.functionOf(fn)
	if err != nil {
		return nil, err
	}
	call := calls.Get().(*Call)
	call.Function = f
	if call.Body.Data, err = c.format.Append(append(call.inline[:0], f.header...), f.pack(fn, arg)); err != nil {
		if refusal, ok := errors.AsType[*transfer.Error](err); ok && refusal.Type == reflect.TypeOf(fn) {
			refusal.Type = asWritten(refusal.Type)
		}
		return nil, err
	}
	return call, nil
}

// asWritten returns the type that the user gave a function, which may have become a pool.Func.
func asWritten(t reflect.Type) reflect.Type {
	return reflect.FuncOf(slices.Collect(t.Ins()), slices.Collect(t.Outs()), false)
}

// Code returns the address of the code of a Call's function.
func (*Codec) Code(payload any) uintptr { return payload.(*Call).Function.code }

// Decode fills the zero value that result points to.
func (c *Codec) Decode(_ any, data []byte, result any) error {
	return c.format.Decode(data, result)
}

// Run runs an encoded call, and appends its encoded result to buf. Once it has no more
// use for body, which is before the task starts, it calls done.
func (c *Codec) Run(ctx context.Context, body []byte, done func(), buf []byte) ([]byte, error) {
	fields := transport.Fields{Rest: body}
	f, err := c.functionNamed(&fields)
	if err != nil {
		done()
		return nil, err
	}
	fr := f.frames.Get().(*frame)
	err = c.format.Decode(fields.Rest, fr.value)
	if done(); err != nil {
		return nil, fmt.Errorf("remote: the task's argument: %w", err)
	}
	if err := fr.invoke(ctx); err != nil {
		return nil, err
	}
	if buf, err = c.format.Append(buf, fr.result); err != nil {
		return nil, fmt.Errorf("%w (in the result)", err)
	}
	fr.clear()
	f.frames.Put(fr)
	return buf, nil
}

// EncodeError is [transport.EncodeError] in the codec's format.
func (c *Codec) EncodeError(err error) (transport.Kind, []byte) {
	return transport.EncodeError(c.format, err)
}

// DecodeError is the inverse of EncodeError. It never returns nil.
func (c *Codec) DecodeError(kind transport.Kind, payload []byte) error {
	return transport.DecodeError(c.format, kind, payload)
}

// EncodeRefusal returns the body of a Refuse record.
func (c *Codec) EncodeRefusal(err error) []byte {
	kind, payload := c.EncodeError(err)
	return append([]byte{byte(kind)}, payload...)
}

// DecodeRefusal is the inverse of EncodeRefusal. It never returns nil.
func (c *Codec) DecodeRefusal(body []byte) error {
	if len(body) == 0 {
		return transport.ErrProtocol
	}
	return c.DecodeError(transport.Kind(body[0]), body[1:])
}
