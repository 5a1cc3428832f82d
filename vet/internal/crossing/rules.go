package crossing

import (
	"errors"
	"go/types"
	"reflect"
	"slices"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/graph"
	"github.com/cloister-go/cloister/internal/promise"
	"github.com/cloister-go/cloister/transfer"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// The refusals that are not in the copier's table, in the copier's own words.
var (
	channelRule       = refusalOf(make(chan int))
	unsafePointerRule = refusalOf(reflect.ValueOf(new(int)).UnsafePointer())
	cPointerRule      = refusalOf(new(_Ctype_sample))
	handleValueRule   = refusalOf(struct{ _ graph.Handle }{})
	malformedRule     = refusalOf(malformed{})
	futureRule        = refusalOf(future.Completed(0))
)

type (
	_Ctype_sample int //nolint:revive // the name is what makes it a C type
	malformed     struct{}
)

func (*malformed) TransferCopy(*transfer.Scope) {}

func refusalOf[T any](sample T) graph.Rule {
	_, err := transfer.Copy(sample)
	if refusal, ok := errors.AsType[*transfer.Error](err); ok {
		return graph.Rule{Treatment: graph.Refused, Why: refusal.Reason, Fix: refusal.Fix}
	}
	return graph.Rule{Treatment: graph.Shared}
}

// standIns gives, for an interface, the rule of the types that it holds in practice.
var standIns = map[string]graph.Rule{
	"context.Context": graph.RuleFor("context", "cancelCtx"),
	"net.Conn":        graph.RuleFor("net", "TCPConn"),
	"net.Listener":    graph.RuleFor("net", "TCPListener"),
}

var (
	handleType = nameOf[graph.Handle]()
	scopeType  = nameOf[transfer.Scope]()
	futureCore = nameOf[promise.Core]()
)

func nameOf[T any]() string {
	t := reflect.TypeFor[T]()
	return t.PkgPath() + "." + t.Name()
}

// rule returns what the copier does with a t, in the copier's order of
// precedence. A type that is not known yet gets the benefit of the doubt.
func (j *Judge) rule(t types.Type) graph.Rule {
	if _, open := types.Unalias(t).(*types.TypeParam); open || j.Shared(t) {
		return graph.Rule{Treatment: graph.Interned}
	}
	if slices.ContainsFunc(fields(t), func(f *types.Var) bool { return flow.TypeName(f.Type()) == handleType }) {
		return graph.Rule{Treatment: graph.ByHandle}
	}
	for first := t; ; first = fields(first)[0].Type() {
		if flow.TypeName(first) == futureCore {
			return futureRule
		}
		if len(fields(first)) == 0 {
			break
		}
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return graph.Rule{}
	}
	if rule, ok := methodRule(named); ok {
		return rule
	}
	return graph.RuleFor(named.Obj().Pkg().Path(), named.Obj().Name())
}

// methodRule returns the rule that follows from t's own TransferCopy method, if any.
func methodRule(t *types.Named) (graph.Rule, bool) {
	for method := range t.Methods() {
		if method.Name() != "TransferCopy" {
			continue
		}
		params, results := slices.Collect(method.Signature().Params().Variables()), method.Signature().Results()
		scope := slices.IndexFunc(params, func(p *types.Var) bool { return flow.TypeName(flow.Deref(p.Type())) == scopeType })
		switch {
		case len(params) == 2 && scope == 1 && types.Identical(params[0].Type(), types.NewPointer(t)) &&
			results.Len() == 1 && types.Identical(results.At(0).Type(), errorType):
			return graph.Rule{Treatment: graph.Shared}, true
		case scope >= 0 && !slices.ContainsFunc(fields(t), (*types.Var).Embedded):
			return malformedRule, true
		}
	}
	return graph.Rule{}, false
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
