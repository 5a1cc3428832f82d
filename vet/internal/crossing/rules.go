package crossing

import (
	"go/types"
	"reflect"
	"slices"

	_ "github.com/cloister-go/cloister/future" // it registers the rules for its types
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// rule returns what the copier does with a t. A type that is not known yet gets
// the benefit of the doubt.
func (j *Judge) rule(t types.Type) rules.Rule {
	if isTypeParam(t) {
		return rules.Rule{Treatment: rules.Assigned}
	}
	return rules.Of(j.source(t))
}

// standIns gives, for an interface, the rule of the types that it holds in practice.
var standIns = map[string]rules.Rule{
	"context.Context": rules.Named("context", "cancelCtx"),
	"net.Conn":        rules.Named("net", "TCPConn"),
	"net.Listener":    rules.Named("net", "TCPListener"),
}

// A sourceType shows a type of go/types to package rules.
type sourceType struct {
	t     types.Type
	judge *Judge
}

func (j *Judge) source(t types.Type) rules.Type { return sourceType{types.Unalias(t), j} }

var basicKinds = map[types.BasicKind]reflect.Kind{
	types.Bool: reflect.Bool, types.String: reflect.String, types.Uintptr: reflect.Uintptr, types.UnsafePointer: reflect.UnsafePointer,
	types.Int: reflect.Int, types.Int8: reflect.Int8, types.Int16: reflect.Int16, types.Int32: reflect.Int32, types.Int64: reflect.Int64,
	types.Uint: reflect.Uint, types.Uint8: reflect.Uint8, types.Uint16: reflect.Uint16, types.Uint32: reflect.Uint32, types.Uint64: reflect.Uint64,
	types.Float32: reflect.Float32, types.Float64: reflect.Float64, types.Complex64: reflect.Complex64, types.Complex128: reflect.Complex128,
}

func (s sourceType) Kind() reflect.Kind {
	switch t := s.t.Underlying().(type) {
	case *types.Basic:
		return basicKinds[t.Kind()]
	case *types.Array:
		return reflect.Array
	case *types.Chan:
		return reflect.Chan
	case *types.Interface:
		return reflect.Interface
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
	}
	return reflect.Invalid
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
	return s.judge.source(s.t.Underlying().(interface{ Elem() types.Type }).Elem())
}

func (s sourceType) Fields() (all []rules.Field) {
	for _, field := range fields(s.t) {
		all = append(all, rules.Field{Name: field.Name(), Type: s.judge.source(field.Type()), Embedded: field.Embedded()})
	}
	return all
}

func (s sourceType) CopyMethod() (params, results []rules.Type) {
	if s.Name() == "" {
		return nil, nil
	}
	found, _, _ := types.LookupFieldOrMethod(s.t, true, nil, rules.CopyMethodName)
	method, ok := found.(*types.Func)
	if !ok {
		return nil, nil
	}
	list := func(tuple *types.Tuple) (all []rules.Type) {
		for v := range tuple.Variables() {
			all = append(all, s.judge.source(v.Type()))
		}
		return all
	}
	return list(method.Signature().Params()), list(method.Signature().Results())
}

func (s sourceType) Is(other rules.Type) bool { return types.Identical(s.t, other.(sourceType).t) }

func (s sourceType) Shared() bool { return s.judge.Shared(s.t) }

func fields(t types.Type) []*types.Var {
	if s, ok := t.Underlying().(*types.Struct); ok {
		return slices.Collect(s.Fields())
	}
	return nil
}

func isTypeParam(t types.Type) bool {
	_, ok := types.Unalias(t).(*types.TypeParam)
	return ok
}

// isError reports whether t is an error. One that cannot be copied is not refused,
// but arrives as a stand-in.
func isError(t types.Type) bool { return types.AssignableTo(t, flow.ErrorType) }
