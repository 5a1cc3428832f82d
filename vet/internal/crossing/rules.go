package crossing

import (
	"go/types"
	"reflect"
	"slices"

	_ "github.com/cloister-go/cloister/future" // registers the rule for futures
	"github.com/cloister-go/cloister/internal/value/rules"
)

// standIns gives, for an interface, the rule of the types that it holds in practice.
var standIns = map[string]rules.Rule{
	"context.Context": rules.Named("context", "cancelCtx"),
	"net.Conn":        rules.Named("net", "TCPConn"),
	"net.Listener":    rules.Named("net", "TCPListener"),
}

// rule returns what the copier does with a t.
func (j *Judge) rule(t types.Type) rules.Rule { return rules.Of(j.describe(t)) }

func (j *Judge) describe(t types.Type) rules.Type { return sourceType{types.Unalias(t), j} }

// A sourceType is a type from go/types, as the rules see it.
type sourceType struct {
	t     types.Type
	judge *Judge
}

var basicKinds = map[types.BasicKind]reflect.Kind{
	types.Bool: reflect.Bool, types.String: reflect.String, types.UnsafePointer: reflect.UnsafePointer,
	types.Int: reflect.Int, types.Int8: reflect.Int8, types.Int16: reflect.Int16, types.Int32: reflect.Int32, types.Int64: reflect.Int64,
	types.Uint: reflect.Uint, types.Uint8: reflect.Uint8, types.Uint16: reflect.Uint16, types.Uint32: reflect.Uint32, types.Uint64: reflect.Uint64,
	types.Uintptr: reflect.Uintptr, types.Float32: reflect.Float32, types.Float64: reflect.Float64,
	types.Complex64: reflect.Complex64, types.Complex128: reflect.Complex128,
}

func (s sourceType) Kind() reflect.Kind {
	switch u := s.t.Underlying().(type) {
	case *types.Basic:
		return basicKinds[u.Kind()]
	case *types.Array:
		return reflect.Array
	case *types.Chan:
		return reflect.Chan
	case *types.Map:
		return reflect.Map
	case *types.Pointer:
		return reflect.Pointer
	case *types.Signature:
		return reflect.Func
	case *types.Slice:
		return reflect.Slice
	case *types.Struct:
		return reflect.Struct
	default:
		return reflect.Interface
	}
}

func (s sourceType) PkgPath() string {
	if named, ok := s.t.(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path()
	}
	return ""
}

func (s sourceType) Name() string {
	if named, ok := s.t.(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

func (s sourceType) Elem() rules.Type {
	return s.judge.describe(s.t.Underlying().(interface{ Elem() types.Type }).Elem())
}

func (s sourceType) Fields() (all []rules.Field) {
	for _, f := range fields(s.t) {
		all = append(all, rules.Field{Name: f.Name(), Type: s.judge.describe(f.Type()), Embedded: f.Embedded()})
	}
	return all
}

func (s sourceType) CopyMethod() (params, results []rules.Type) {
	named, ok := s.t.(*types.Named)
	if !ok {
		return nil, nil
	}
	for method := range named.Methods() {
		if method.Name() == rules.CopyMethodName {
			return s.each(method.Signature().Params()), s.each(method.Signature().Results())
		}
	}
	return nil, nil
}

func (s sourceType) each(tuple *types.Tuple) (all []rules.Type) {
	for v := range tuple.Variables() {
		all = append(all, s.judge.describe(v.Type()))
	}
	return all
}

func (s sourceType) Is(other rules.Type) bool { return types.Identical(s.t, other.(sourceType).t) }

// Shared gives a type that is not known yet the benefit of the doubt.
func (s sourceType) Shared() bool {
	_, open := s.t.(*types.TypeParam)
	return open || s.judge.Shared(s.t)
}

func fields(t types.Type) []*types.Var {
	if s, ok := t.Underlying().(*types.Struct); ok {
		return slices.Collect(s.Fields())
	}
	return nil
}

var errorType = types.Universe.Lookup("error").Type()

// isError reports whether the copier may let a t keep its identity, whatever it holds.
func isError(t types.Type) bool { return types.AssignableTo(t, errorType) }
