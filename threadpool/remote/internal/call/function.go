package call

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"sync"

	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Function is what the calls of one task have in common. Its address tells kinds of
// task apart, so that a pool can learn how long each takes.
//
// A call is a header and then one encoded value, with the function's parameters after its
// context. The header is one of:
//
//	name, shape       a registered function
//	"", type, place   a function of the same executable
//	"", type, 0       a closure, which is itself the first field of the value
type Function struct {
	header []byte
	fn     reflect.Value // zero for a closure
	value  reflect.Type
	code   uintptr   // zero for a closure, on the side that runs it
	lone   bool      // value is the one parameter, and not a struct
	frames sync.Pool // of *frame
}

// newFunction describes the calls of fn, of type t. For closures fn is the zero Value.
func newFunction(t reflect.Type, fn reflect.Value, header []byte) *Function {
	f := &Function{header: header, fn: fn}
	if fn.IsValid() {
		f.code = fn.Pointer()
	}
	f.frames.New = func() any { return f.newFrame(t) }
	params := parameters(t)
	if f.lone = fn.IsValid() && len(params) == 1; f.lone {
		f.value = params[0]
		return f
	}
	var fields []reflect.StructField
	if !fn.IsValid() {
		fields = append(fields, reflect.StructField{Name: "Function", Type: t})
	}
	for i, name := range []string{"Env", "Arg"}[2-len(params):] {
		fields = append(fields, reflect.StructField{Name: name, Type: params[i]})
	}
	f.value = reflect.StructOf(fields)
	return f
}

// parameters returns those of a task, without its context: none for Go, and two for MapWith.
func parameters(t reflect.Type) (params []reflect.Type) {
	for i := 1; i < t.NumIn(); i++ {
		params = append(params, t.In(i))
	}
	return params
}

// pack returns a pointer to the value to encode. arg points to the one parameter, or to
// a struct of the two. It is nil if there are none.
func (f *Function) pack(fn, arg any) any {
	if f.fn.IsValid() && arg != nil {
		return arg
	}
	packed := reflect.New(f.value)
	fields := packed.Elem()
	if fields.NumField() > 0 {
		fields.Field(0).Set(reflect.ValueOf(fn))
	}
	switch fields.NumField() {
	case 2:
		fields.Field(1).Set(reflect.ValueOf(arg).Elem())
	case 3:
		fields.Field(1).Set(reflect.ValueOf(arg).Elem().Field(0))
		fields.Field(2).Set(reflect.ValueOf(arg).Elem().Field(1))
	}
	return packed.Interface()
}

// A frame is the memory for one call at a time.
type frame struct {
	ctx           context.Context
	value, result any // pointers to the cells that are decoded and encoded
	last          any // a pointer to the last parameter, in the first of those
	fn            reflect.Value
	args          []reflect.Value // ctx, and the parameters in the value's cell
}

func (f *Function) newFrame(t reflect.Type) *frame {
	value := reflect.New(f.value)
	fr := &frame{value: value.Interface(), result: reflect.New(t.Out(0)).Interface(), fn: f.fn}
	fr.args = append(fr.args, reflect.ValueOf(&fr.ctx).Elem())
	if f.lone {
		fr.args, fr.last = append(fr.args, value.Elem()), fr.value
		return fr
	}
	for _, field := range value.Elem().Fields() {
		if fr.fn.IsValid() {
			fr.args, fr.last = append(fr.args, field), field.Addr().Interface()
		} else {
			fr.fn = field
		}
	}
	return fr
}

// A typedFunc is a pool.Func.
type typedFunc interface {
	Call(ctx context.Context, arg, result any) error
}

// invoke calls the function with the decoded value, and leaves its result in the frame.
func (fr *frame) invoke(ctx context.Context) error {
	if fn, ok := fr.fn.Interface().(typedFunc); ok {
		return fn.Call(ctx, fr.last, fr.result)
	}
	fr.ctx = ctx
	out := fr.fn.Call(fr.args)
	if !out[1].IsNil() {
		return out[1].Interface().(error)
	}
	reflect.ValueOf(fr.result).Elem().Set(out[0])
	return nil
}

// clear lets go of what the last call has left.
func (fr *frame) clear() {
	fr.ctx = nil
	reflect.ValueOf(fr.value).Elem().SetZero()
	reflect.ValueOf(fr.result).Elem().SetZero()
}

// A placeKey identifies a function of the executable, or all closures with one code.
type placeKey struct {
	typ, fn image.Place
	code    uintptr // of a closure, on the side that sends it
}

var byPlace table[placeKey, *Function]

func functionAt(key placeKey) (*Function, error) {
	if f := byPlace.load()[key]; f != nil {
		return f, nil
	}
	t := key.typ.Type()
	if t == nil {
		return nil, transport.ErrProtocol
	}
	var fn reflect.Value
	if key.fn != 0 {
		fn = reflect.ValueOf(layout.Interface{Tag: layout.Tag(t), Data: image.Pointer(key.fn.Address())}.Value())
	}
	header := transport.AppendNumber(transport.AppendNumber(transport.AppendString(nil, ""), uint64(key.typ)), uint64(key.fn))
	f := newFunction(t, fn, header)
	f.code = max(f.code, key.code)
	byPlace.add(key, f)
	return f, nil
}

// functionOf decides how fn is named to a peer.
func (c *Codec) functionOf(fn any) (*Function, error) {
	if f := c.constants.load()[layout.FuncID(fn)]; f != nil {
		return f, nil
	}
	f, err := c.name(fn)
	if id := layout.FuncID(fn); err == nil && image.IsConstant(id) {
		c.constants.add(id, f)
	}
	return f, err
}

func (c *Codec) name(fn any) (*Function, error) {
	v, id := reflect.ValueOf(fn), layout.FuncID(fn)
	var key placeKey
	if c.format.SameProgram {
		key.typ = image.PlaceOfType(v.Type())
	}
	// A function that captures nothing is a constant of the executable.
	if place := image.PlaceOf(id); key.typ != 0 && place != 0 && image.IsConstant(id) {
		key.fn = place
		return functionAt(key)
	}
	if r := byFunc.load()[id]; r != nil {
		return r.Function, nil
	}
	if key.code = v.Pointer(); key.typ != 0 && image.PlaceOf(key.code) != 0 {
		return functionAt(key)
	}
	return nil, fmt.Errorf("%w: pass %s to remote.Register, or to RegisterWith, in an init function", ErrNotRegistered, runtime.FuncForPC(key.code).Name())
}

// functionNamed reads the header of a call.
func (c *Codec) functionNamed(call *transport.Fields) (*Function, error) {
	if name := call.Bytes(); len(name) > 0 {
		return registered(name, call.Bytes())
	}
	if !c.format.SameProgram {
		return nil, transport.ErrProtocol
	}
	return functionAt(placeKey{typ: image.Place(call.Number()), fn: image.Place(call.Number())})
}
