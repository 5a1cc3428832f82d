package access

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// call records what a call does with r, which is its receiver or among its arguments.
func (w *walk) call(r ref, instr ssa.CallInstruction) {
	if !w.counts(Read, instr) {
		return
	}
	call := instr.Common()
	if call.Value == r.Value {
		w.add(Unknown, r.path, instr)
	}
	fn, callee := call.StaticCallee(), flow.Callee(call)
	if fn != nil {
		fn = flow.Generic(fn)
	}
	for i, arg := range call.Args {
		switch {
		case arg != r.Value:
		case flow.Builtin(call) != "":
			w.builtin(r, instr, i)
		case fn != nil && fn.Blocks != nil:
			w.follow(ref{fn.Params[i], r.path, r.local, &callSite{instr, r.caller}})
		case r.local:
			w.add(Unknown, r.path, instr)
		case i == 0 && isAtomicWrite(callee), fn != nil && w.Writes(fn, i):
			w.add(Write, r.path+contents(r.Type()), instr)
		case isReader(callee) && (i > 0 || !hasPrefix(flow.Name(callee), "fmt.F")):
			w.add(Read, r.path, instr)
			w.followResult(r, instr)
		default:
			w.add(Unknown, r.path, instr)
		}
	}
}

// followResult follows the result of a call that may return r itself, or a part of it.
func (w *walk) followResult(r ref, instr ssa.CallInstruction) {
	result := instr.Value()
	if result != nil && types.Identical(result.Type(), r.Type()) && !hasPrefix(flow.Name(flow.Callee(instr.Common())), cloners...) {
		w.follow(ref{result, r.path, false, r.caller})
	}
}

func (w *walk) builtin(r ref, instr ssa.CallInstruction, arg int) {
	switch name := flow.Builtin(instr.Common()); {
	case name == "len" || name == "cap":
		if _, isMap := r.Type().Underlying().(*types.Map); isMap {
			w.add(Read, r.path+"[]"+keys, instr)
		} else {
			w.add(Read, r.path+header, instr)
		}
	case arg == 0 && (name == "clear" || name == "copy" || name == "delete"):
		w.add(Write, r.path+"[]", instr)
	case arg == 0 && name == "append":
		w.add(Unknown, r.path, instr) // it writes to any spare capacity
	default:
		w.add(Read, r.path, instr)
	}
}

// contents returns the selector for what a callee can change through a value of type t.
func contents(t types.Type) string {
	switch t.Underlying().(type) {
	case *types.Slice, *types.Map:
		return "[]"
	}
	return ""
}

func isAtomicWrite(fn *types.Func) bool {
	return hasPrefix(flow.Name(fn), "sync/atomic.", "sync.Map.") &&
		hasPrefix(fn.Name(), "Add", "And", "Clear", "CompareAnd", "Delete", "LoadAnd", "LoadOr", "Or", "Store", "Swap")
}

// isReader reports whether fn is a function of the standard library that changes
// none of its arguments, apart from those that [Finder.Writes] knows of.
func isReader(fn *types.Func) bool { return hasPrefix(flow.Name(fn), readers...) }

var (
	cloners = []string{"bytes.Clone", "maps.Clone", "slices.Clone"}
	readers = append([]string{
		"bytes.Compare", "bytes.Contains", "bytes.Count", "bytes.Equal", "bytes.Has", "bytes.Index", "bytes.NewReader",
		"crypto/sha256.Sum", "encoding/json.Marshal", "fmt.Errorf", "fmt.Fprint", "fmt.Print", "fmt.Sprint",
		"log.Print", "maps.All", "maps.Equal", "maps.Keys", "maps.Values", "os.WriteFile", "path.Join", "path/filepath.Join",
		"regexp.Regexp.Find", "regexp.Regexp.Match", "regexp.Regexp.Replace", "regexp.Regexp.Split",
		"slices.All", "slices.BinarySearch", "slices.Contains", "slices.Equal", "slices.Index", "slices.Max", "slices.Min",
		"slices.Values", "sort.Search", "strings.Join", "strings.Replacer.Replace",
	}, cloners...)
)
