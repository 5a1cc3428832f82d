package crossing

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// maxByValue is the size of the largest variable that the compiler captures by value.
const maxByValue = 128

// byReference returns why the compiler makes closures hold the address of the variable
// declared at pos rather than its value, or "". SSA cannot tell: there, every
// capture is an address.
func (j *Judge) byReference(pos token.Pos) string {
	declaration, ok := j.Syntax.FindByPos(pos, pos+1)
	if !ok {
		return ""
	}
	name, _ := declaration.Node().(*ast.Ident)
	v, ok := j.Info.Defs[name].(*types.Var)
	if !ok {
		return "" // the variable of a type switch, which each clause declares anew
	}
	function, _ := first(declaration, (*ast.FuncDecl)(nil), (*ast.FuncLit)(nil))
	if v.Kind() == types.ResultVar {
		return "is a named result"
	}
	// The variables of a for statement are assigned at the start of each iteration.
	captured, assigned, inOuterLoop := false, j.isLoopVariable(declaration), false
	for use := range function.Preorder((*ast.Ident)(nil)) {
		if j.Info.Uses[use.Node().(*ast.Ident)] != v {
			continue
		}
		if closure, inside := outermostLiteral(use, function); inside && !captured {
			// Assignments so far are forgiven, unless a loop leads back to them.
			captured = true
			assigned = assigned && loopDepth(closure) != loopDepth(declaration)
			inOuterLoop = assigned && j.isLoopVariable(declaration)
		}
		switch j.treatment(use) {
		case addressed:
			return "has its address taken"
		case written:
			assigned = true
		}
	}
	switch {
	case assigned && inOuterLoop:
		return "is the variable of an outer loop"
	case assigned:
		return "is assigned again"
	case !isOpen(v.Type()) && j.Sizes.Sizeof(v.Type()) > maxByValue:
		return "is larger than 128 bytes"
	}
	return ""
}

// isLoopVariable reports whether name is declared by the head of a loop. The body
// of a loop over a function is a function too, and its variables are parameters.
func (j *Judge) isLoopVariable(name inspector.Cursor) bool {
	if loop, ok := name.Parent().Node().(*ast.RangeStmt); ok {
		_, overFunc := j.Info.TypeOf(loop.X).Underlying().(*types.Signature)
		return !overFunc
	}
	kind, _ := name.Parent().ParentEdge()
	return kind == edge.ForStmt_Init
}

func first(c inspector.Cursor, kinds ...ast.Node) (inspector.Cursor, bool) {
	for enclosing := range c.Enclosing(kinds...) {
		return enclosing, true
	}
	return c, false
}

// outermostLiteral returns the closure of function that use is in, if any.
func outermostLiteral(use, function inspector.Cursor) (closure inspector.Cursor, ok bool) {
	for literal := range use.Enclosing((*ast.FuncLit)(nil)) {
		if literal == function {
			break
		}
		closure, ok = literal, true
	}
	return closure, ok
}

// loopDepth counts the loops around c. Each iteration has its own loop variables,
// so those count as inside.
func loopDepth(c inspector.Cursor) (depth int) {
	for range c.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		depth++
	}
	return depth
}

type treatment uint8

const (
	read treatment = iota
	written
	addressed
)

// treatment returns what the code does with the variable, or the part of it, that
// the expression e stands for.
func (j *Judge) treatment(e inspector.Cursor) treatment {
	parent := e.Parent()
	t := j.Info.TypeOf(e.Node().(ast.Expr))
	if t == nil {
		return read
	}
	_, isArray := t.Underlying().(*types.Array)
	switch kind, _ := e.ParentEdge(); kind {
	case edge.AssignStmt_Lhs, edge.IncDecStmt_X, edge.RangeStmt_Key, edge.RangeStmt_Value:
		return written
	case edge.ParenExpr_X:
		return j.treatment(parent)
	case edge.UnaryExpr_X:
		if parent.Node().(*ast.UnaryExpr).Op == token.AND {
			return addressed
		}
	case edge.IndexExpr_X:
		if isArray {
			return j.treatment(parent)
		}
	case edge.SliceExpr_X:
		if isArray {
			return addressed
		}
	case edge.SelectorExpr_X:
		selection := j.Info.Selections[parent.Node().(*ast.SelectorExpr)]
		if selection == nil || throughPointer(selection) {
			return read
		}
		method, ok := selection.Obj().(*types.Func)
		if !ok {
			return j.treatment(parent)
		}
		if isPointer(method.Signature().Recv().Type()) {
			return addressed
		}
	}
	return read
}

// throughPointer reports whether a pointer lies between the operand and the selected
// field or method, which is therefore not part of the operand.
func throughPointer(selection *types.Selection) bool {
	t, indexes := selection.Recv(), selection.Index()
	for _, index := range indexes[:len(indexes)-1] {
		if fields(t) == nil {
			return true
		}
		t = fields(t)[index].Type()
	}
	return isPointer(t)
}

func isPointer(t types.Type) bool {
	_, ok := t.Underlying().(*types.Pointer)
	return ok
}

// isOpen reports whether the size of t depends on a type parameter.
func isOpen(t types.Type) bool {
	if isTypeParam(t) {
		return true
	}
	if array, ok := t.Underlying().(*types.Array); ok {
		return isOpen(array.Elem())
	}
	for _, field := range fields(t) {
		if isOpen(field.Type()) {
			return true
		}
	}
	return false
}
