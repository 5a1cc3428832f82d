package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/crossing"
	"github.com/cloister-go/cloister/vet/internal/effects"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A checker reports the mistakes in the handoffs of one package.
type checker struct {
	*survey
	effects *effects.Analysis
	judge   *crossing.Judge
	syntax  map[token.Pos]*ast.CallExpr // by opening parenthesis
}

func newChecker(s *survey, found *effects.Analysis) *checker {
	c := &checker{survey: s, effects: found, syntax: map[token.Pos]*ast.CallExpr{}}
	c.judge = &crossing.Judge{
		Package:   s.pkg,
		Shared:    s.isShared,
		Trusted:   func(v ssa.Value) bool { return s.trusted[v] },
		Transfers: func(call *ssa.CallCommon) bool { return rolesOf(call) != nil },
	}
	if len(s.handoffs) > 0 {
		for _, file := range s.pass.Files {
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok {
					c.syntax[call.Lparen] = call
				}
			}
		}
	}
	return c
}

// A handoff is one argument of a call that hands something to another thread.
type handoff struct {
	role  role
	value ssa.Value
	instr ssa.CallInstruction
	call  *ast.CallExpr
	node  ast.Node // where to report
}

func (c *checker) check(instr ssa.CallInstruction) {
	call := instr.Common()
	syntax := c.syntax[call.Pos()]
	if syntax == nil {
		return
	}
	for i, role := range rolesOf(call) {
		h := handoff{role: role, value: call.Args[i], instr: instr, call: syntax, node: c.argumentNode(syntax, i)}
		switch role {
		case stays:
		case argument, message, value:
			c.reportRefusal(h, role.String(), c.pkg.Unboxed(h.value).Type(), c.judge.Value(h.value, instr))
		case items:
			if item := itemType(h.value.Type()); item != nil {
				c.reportRefusal(h, role.String(), item, c.judge.Items(h.value, item, instr))
			}
		case props:
			c.checkProps(h)
		default:
			c.checkCapture(h)
			c.checkWrites(h)
			c.checkResult(h)
		}
	}
}

// argumentNode returns the syntax of an argument, counting a receiver as the first.
func (c *checker) argumentNode(call *ast.CallExpr, i int) ast.Node {
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if selection := c.pass.TypesInfo.Selections[selector]; selection != nil && selection.Kind() == types.MethodVal {
			i--
		}
	}
	if i < 0 || i >= len(call.Args) {
		return call
	}
	if literal, ok := call.Args[i].(*ast.FuncLit); ok {
		return literal.Type
	}
	return call.Args[i]
}

func itemType(container types.Type) types.Type {
	switch t := container.Underlying().(type) {
	case *types.Slice:
		return t.Elem()
	case *types.Map:
		return t.Elem()
	case *types.Signature: // an iter.Seq
		return t.Params().At(0).Type().Underlying().(*types.Signature).Params().At(0).Type()
	}
	return nil
}

func (c *checker) checkCapture(h handoff) {
	for _, refusal := range c.judge.Value(h.value, h.instr) {
		if refusal.Closure != nil {
			subject := h.role.String()
			if h.role == constructor {
				subject = "constructor"
			}
			c.report(h, "capture", subject+" "+describeCapture(refusal.Closure), c.fixCapture(h, refusal.Closure)...)
		}
	}
}

func describeCapture(fn *ssa.Function) string {
	const advice = ", which both threads would share; pass the data as the argument, or vouch for the function with transfer.Trust"
	captured := crossing.Captured(fn)
	if len(captured) == 0 {
		return "is made in a generic function and so captures its type arguments; make it outside, or pass it through transfer.Trust"
	}
	if fn.Parent() == nil {
		return "is the method value " + effects.Describe(fn) + " and captures its receiver" + advice
	}
	var names []string
	for _, variable := range captured {
		names = append(names, variable.Name())
	}
	return "captures " + strings.Join(names, ", ") + advice
}

func (c *checker) checkWrites(h handoff) {
	fn := c.pkg.Function(h.value)
	// A registered task is meant for other processes, whose variables are their own.
	if fn == nil || c.trusted[c.pkg.Resolve(h.value)] || c.remote[flow.Generic(fn).String()] {
		return
	}
	for _, write := range c.effects.Writes(fn) {
		c.report(h, "write", fmt.Sprintf(
			"%s writes package variable %s (%s, by way of %s), which all threads share; keep it in an actor.Local, or guard it with a lock",
			h.role, write.Variable, write.Where, strings.Join(write.Way, " → ")))
	}
}

func (c *checker) checkProps(h handoff) {
	if made, ok := c.pkg.Resolve(h.value).(*ssa.Call); ok {
		switch flow.Name(flow.Callee(made.Common())) {
		case protoActor + "PropsFromProducer", protoActor + "PropsFromFunc":
			h.value = made.Call.Args[0]
			c.checkWrites(h)
		}
	}
}

// reportRefusal reports the first refusal in a value of type t, as the copier would.
func (c *checker) reportRefusal(h handoff, subject string, t types.Type, refusals []crossing.Refusal) {
	for _, refusal := range refusals {
		where := rootName(t) + refusal.Path
		switch {
		case refusal.Closure != nil:
			c.report(h, "capture", fmt.Sprintf("%s cannot be sent: the function at %s %s", subject, where, describeCapture(refusal.Closure)))
		case strings.Contains(refusal.Fix, "ShareType") && c.pass.Pkg.Name() != "main":
			continue // the usual remedy is a call in main, which cannot be seen from here
		default:
			c.report(h, "transfer", fmt.Sprintf("%s cannot be sent: %s (type %s): %s; %s",
				subject, where, types.TypeString(refusal.Type, (*types.Package).Name), refusal.Why, refusal.Fix))
		}
		return
	}
}

func rootName(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return rootName(t.Elem())
	case *types.Named:
		return t.Obj().Name()
	case *types.Basic:
		return t.Name()
	}
	return "value"
}

func (c *checker) report(h handoff, category, text string, fixes ...analysis.SuggestedFix) {
	c.pass.Report(analysis.Diagnostic{Pos: h.node.Pos(), End: h.node.End(), Category: category, Message: text, SuggestedFixes: fixes})
}
