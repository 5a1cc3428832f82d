package vet

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/crossing"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// fixCapture passes a captured variable as an argument, if that cannot change
// what the code means: it is the only one, it is only read, and it holds no
// references. Adding transfer.Trust would be as mechanical, but is a promise
// that only the author can make.
func (c *checker) fixCapture(h handoff, fn *ssa.Function) []analysis.SuggestedFix {
	literal, _ := fn.Syntax().(*ast.FuncLit)
	if literal == nil || literal.Type != h.node || len(fn.FreeVars) != 1 || crossing.NeedsDictionary(fn) {
		return nil
	}
	variable := fn.FreeVars[0]
	name, t := variable.Name(), flow.Deref(variable.Type())
	params := literal.Type.Params.List
	typeText, nameable := c.typeText(t, literal)
	callee := calleeName(h.call)
	if !nameable || !isPlain(t) || !c.pkg.OnlyRead(variable) || callee == nil || len(params) != 2 ||
		c.pass.TypesInfo.Scopes[literal.Type].Lookup(name) != nil {
		return nil
	}

	var edits []analysis.TextEdit
	replace := func(from, to ast.Node, text string) {
		edits = append(edits, analysis.TextEdit{Pos: from.Pos(), End: to.End(), NewText: []byte(text)})
	}
	insert := func(before ast.Node, text string) {
		edits = append(edits, analysis.TextEdit{Pos: before.Pos(), End: before.Pos(), NewText: []byte(text)})
	}
	unnamed := params[0].Names == nil
	if unnamed {
		insert(params[0], "_ ")
	}
	next := slices.Index(h.call.Args, ast.Expr(literal)) + 1
	switch roles := rolesOf(h.instr.Common()); {
	case flow.Name(flow.Callee(h.instr.Common())) == cloister+"threadpool.Map":
		replace(callee, callee, "MapWith")
		insert(h.call.Args[2], name+", ")
		if unnamed {
			insert(params[1], name+" "+typeText+", _ ")
		} else {
			insert(params[1], name+" "+typeText+", ")
		}
	case next < len(roles) && roles[next] == argument && c.isUnused(params[1], literal) && c.isFiller(h.call.Args[next], name):
		replace(params[1], params[1], name+" "+typeText)
		replace(h.call.Args[next], h.call.Args[next], name)
	default:
		return nil
	}
	return []analysis.SuggestedFix{{Message: "Pass " + name + " as an argument", TextEdits: edits}}
}

// calleeName returns the name in a call that has no explicit type arguments, or nil.
func calleeName(call *ast.CallExpr) *ast.Ident {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		return selector.Sel
	}
	name, _ := call.Fun.(*ast.Ident)
	return name
}

func (c *checker) isUnused(param *ast.Field, literal *ast.FuncLit) bool {
	if param.Names == nil {
		return true
	}
	declared := c.pass.TypesInfo.Defs[param.Names[0]]
	for node := range ast.Preorder(literal.Body) {
		if id, ok := node.(*ast.Ident); ok && c.pass.TypesInfo.Uses[id] == declared {
			return false
		}
	}
	return true
}

// isFiller reports whether the argument can give way to the named variable with no loss.
func (c *checker) isFiller(arg ast.Expr, name string) bool {
	switch arg := arg.(type) {
	case *ast.BasicLit:
		return true
	case *ast.CompositeLit:
		_, anonymous := arg.Type.(*ast.StructType)
		return anonymous && len(arg.Elts) == 0
	case *ast.Ident:
		return arg.Name == name || c.pass.TypesInfo.Types[arg].IsNil()
	}
	return false
}

// isPlain reports whether a copy of a t is as good as the original to a reader.
func isPlain(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return t.Kind() != types.UnsafePointer
	case *types.Array:
		return isPlain(t.Elem())
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return !isPlain(f.Type()) })
	}
	return false
}

// typeText returns the name of t as it is written at the given place, if it has one there.
func (c *checker) typeText(t types.Type, at ast.Node) (string, bool) {
	text := types.TypeString(t, func(pkg *types.Package) string {
		if pkg == c.pass.Pkg {
			return ""
		}
		return pkg.Name()
	})
	written, err := types.Eval(c.pass.Fset, c.pass.Pkg, at.Pos(), text)
	return text, err == nil && written.IsType() && types.Identical(written.Type, t)
}
