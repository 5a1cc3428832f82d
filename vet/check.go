package vet

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/vet/internal/access"
	"github.com/cloister-go/cloister/vet/internal/crossing"
	"github.com/cloister-go/cloister/vet/internal/effects"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A checker reports the mistakes in the handoffs of one package.
type checker struct {
	*survey
	effects *effects.Analysis
	judge   *crossing.Judge
	finder  access.Finder
}

func newChecker(s *survey, found *effects.Analysis) *checker {
	judge := &crossing.Judge{
		Package:   s.pkg,
		Syntax:    s.pass.ResultOf[inspect.Analyzer].(*inspector.Inspector).Root(),
		Info:      s.pass.TypesInfo,
		Sizes:     s.pass.TypesSizes,
		Own:       s.isOwn,
		Shared:    s.isShared,
		Trusted:   func(v ssa.Value) bool { return s.trusted[v] },
		Used:      func(v ssa.Value) bool { return s.used[v] },
		Transfers: func(call *ssa.CallCommon) bool { return rolesOf(call) != nil },
	}
	return &checker{s, found, judge, access.Finder{Copied: judge.Copied, Writes: found.WritesThrough}}
}

// A handoff is one argument of a call that hands something to another thread.
type handoff struct {
	role     role
	value    ssa.Value
	instr    ssa.CallInstruction
	call     *ast.CallExpr
	argument ast.Expr // may be nil
}

func (c *checker) check(instr ssa.CallInstruction) {
	call := instr.Common()
	parenthesis, ok := c.judge.Syntax.FindByPos(call.Pos()-1, call.Pos()+1)
	if !ok {
		return
	}
	syntax, ok := parenthesis.Node().(*ast.CallExpr)
	if !ok {
		return
	}
	for i, role := range rolesOf(call) {
		h := handoff{role: role, value: call.Args[i], instr: instr, call: syntax, argument: c.argumentSyntax(syntax, i)}
		switch role {
		case stays:
		case argument, message, value:
			c.reportRefusal(h, role.String(), c.pkg.Unboxed(h.value).Type(), c.judge.Value(h.value, instr))
			c.checkLostWrites(h)
		case items:
			if item := itemType(h.value.Type()); item != nil {
				c.reportRefusal(h, role.String(), item, c.judge.Items(h.value, item, instr))
			}
		case props:
			c.checkProps(h)
		default:
			c.checkCapture(h)
			c.checkLostWrites(h)
			c.checkWrites(h)
			c.checkResult(h)
		}
	}
}

// argumentSyntax returns an argument, counting a receiver as the first, or nil if
// it is not written by itself.
func (c *checker) argumentSyntax(call *ast.CallExpr, i int) ast.Expr {
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if selection := c.pass.TypesInfo.Selections[selector]; selection != nil && selection.Kind() == types.MethodVal {
			i--
		}
	}
	if i < 0 || i >= len(call.Args) {
		return nil
	}
	if _, several := c.pass.TypesInfo.TypeOf(call.Args[i]).(*types.Tuple); several {
		return nil
	}
	return call.Args[i]
}

func (c *checker) checkWrites(h handoff) {
	fn := c.pkg.Function(h.value)
	if fn == nil || c.trusted[c.pkg.Resolve(h.value)] || c.remote[flow.Generic(fn).String()] || c.mayLeaveProcess(h.instr.Common()) {
		return
	}
	subject := h.role.String()
	if h.role == constructor {
		subject = "actor" // its methods are among the constructor's effects
	}
	for _, write := range c.effects.Writes(fn) {
		way := write.Where + ", by way of " + strings.Join(write.Way, " → ")
		if write.InContext {
			c.report(h, "write", fmt.Sprintf(
				"%s writes a %s taken from a context (%s), which all threads share; pass it as the argument, or guard it with a lock",
				subject, write.Variable, way))
		} else {
			c.report(h, "write", fmt.Sprintf(
				"%s writes package variable %s (%s), which all threads share; keep it in an actor.Local, or guard it with a lock",
				subject, write.Variable, way))
		}
	}
}

// mayLeaveProcess reports whether call may hand its code to other processes, whose
// variables are their own. A pool of unknown origin may, where package remote is in use.
func (c *checker) mayLeaveProcess(call *ssa.CallCommon) bool {
	i := slices.IndexFunc(call.Args, func(arg ssa.Value) bool { return flow.TypeName(flow.Deref(arg.Type())) == poolType })
	if i < 0 {
		return flow.Callee(call).Pkg().Path() == remotePackage
	}
	if pool, ok := c.pkg.Resolve(call.Args[i]).(*ssa.Extract); ok {
		if made, ok := pool.Tuple.(*ssa.Call); ok && flow.Name(flow.Callee(made.Common())) == cloister+"threadpool.New" {
			return false
		}
	}
	return slices.ContainsFunc(c.pass.Pkg.Imports(), func(p *types.Package) bool { return p.Path() == remotePackage })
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
		case c.mayBeShared(refusal):
			continue
		case refusal.IsFunc():
			text, _ := c.describeCapture(refusal)
			c.report(h, "capture", fmt.Sprintf("%s cannot be sent: the function at %s %s", subject, where, text))
		default:
			c.report(h, "transfer", fmt.Sprintf("%s cannot be sent: %s %s", subject, where, refusal.Explain()))
		}
		return
	}
}

// mayBeShared reports whether the usual remedy is a call of transfer.ShareType in
// main, which cannot be seen from here.
func (c *checker) mayBeShared(refusal crossing.Refusal) bool {
	return refusal.Reason != nil && refusal.Reason.Ways&rules.ByShareType != 0 && c.pass.Pkg.Name() != "main"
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
	var node ast.Node = h.call
	if literal, ok := h.argument.(*ast.FuncLit); ok {
		node = literal.Type
	} else if h.argument != nil {
		node = h.argument
	}
	c.pass.Report(analysis.Diagnostic{Pos: node.Pos(), End: node.End(), Category: category, Message: text, SuggestedFixes: fixes})
}
