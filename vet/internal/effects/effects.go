// Package effects finds the package variables and context values that a function
// writes with no lock held, by itself or through the functions that it calls.
//
// Each function gets a list of effects: writes to memory that is reached from a
// package variable or from a parameter, and calls of a parameter. A caller puts
// its arguments in place of the parameters. The lists grow until none changes,
// and pass to other packages as facts.
package effects

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// maxVariables bounds the variables that are listed for one function.
const maxVariables = 16

// An Effect is something that a function does with no lock held.
type Effect struct {
	// Variable is the package variable that is written, as in "pkg.name", and Path
	// its import path. If they are empty, the effect is on the parameter at index
	// Param; a receiver is 0.
	Variable, Path string
	Param          int
	// InContext says that the write is to a map or slice taken from a context.
	// Variable is then its type.
	InContext bool
	// Calls says that the parameter is called rather than written through, and
	// Method, a [types.Id], which of its methods is, if it is an interface.
	Calls  bool
	Method string

	Way   []string // the functions that lead there, outermost first
	Where string   // the file and line of the write

	// param stands for Param within one package. In a function literal it may
	// belong to an enclosing function.
	param *ssa.Parameter
}

// A Summary is the fact about a function that its callers need.
type Summary struct {
	Effects []Effect
	Locks   bool // it returns with a lock held
	// Getter says that its first result is a map or slice taken from a context.
	Getter bool
}

// AFact marks Summary as an [analysis.Fact].
func (*Summary) AFact() {}

// Config says what the analysis leaves alone, and what it cannot see for itself.
type Config struct {
	// Quiet reports whether writes to the variables of a package are ignored.
	Quiet func(*types.Package) bool
	// Shared reports whether values of a type are vouched safe for concurrent use.
	Shared func(types.Type) bool
	// Driven returns the methods that run on a value once it is put in the given interface.
	Driven func(iface types.Type) []string
}

// An Analysis holds the effects of the functions that one package can name.
type Analysis struct {
	Config
	pass    *analysis.Pass
	pkg     *flow.Package
	funcs   map[*ssa.Function]*function
	bodies  []*function // those with code to read, in a fixed order
	changed bool
}

type function struct {
	Summary
	code      *ssa.Function
	unguarded []ssa.Instruction
	read      bool // unguarded is set
	variables int
}

// Analyze finds the effects of pkg's functions and exports them as facts.
func Analyze(pass *analysis.Pass, pkg *flow.Package, config Config) *Analysis {
	a := &Analysis{Config: config, pass: pass, pkg: pkg, funcs: map[*ssa.Function]*function{}}
	for _, fn := range pkg.Funcs {
		if fn.Object() != nil {
			a.function(fn)
		}
	}
	a.settle()
	if pass.Pkg.Name() == "main" {
		return a
	}
	for _, fn := range pkg.Funcs {
		if object := fn.Object(); object != nil && object.Exported() {
			if summary := a.function(fn).Summary; summary.Locks || summary.Getter || len(summary.Effects) > 0 {
				pass.ExportObjectFact(object, &summary)
			}
		}
	}
	return a
}

// WritesThrough reports whether fn writes to memory that the argument at the index reaches.
func (a *Analysis) WritesThrough(fn *ssa.Function, arg int) bool {
	return slices.ContainsFunc(a.function(fn).Effects, func(e Effect) bool { return e.Variable == "" && !e.Calls && e.Param == arg })
}

// Writes returns the effects of fn on package variables and context values.
func (a *Analysis) Writes(fn *ssa.Function) []Effect {
	f := a.function(fn)
	a.settle()
	return slices.DeleteFunc(slices.Clone(f.Effects), func(e Effect) bool { return e.Variable == "" })
}

func (a *Analysis) function(fn *ssa.Function) *function {
	fn = flow.Generic(fn)
	if f := a.funcs[fn]; f != nil {
		return f
	}
	f := &function{code: fn}
	a.funcs[fn] = f
	object, _ := fn.Object().(*types.Func)
	if e, ok := hidden[flow.Name(object)]; ok && len(fn.FreeVars) == 0 {
		e.Way = []string{Describe(fn)}
		f.Effects = []Effect{e}
	} else if fn.Blocks != nil {
		f.Locks = keepsLock(fn)
		f.Getter = a.isGetter(fn)
		a.bodies, a.changed = append(a.bodies, f), true
	} else if object != nil {
		a.pass.ImportObjectFact(object.Origin(), &f.Summary)
	}
	return f
}

// hidden gives the effects that happen by reflection, by a system call, or in a
// package that is not analysed.
var hidden = map[string]Effect{
	"github.com/cloister-go/cloister/actor.Func.Receive": {Param: 0, Calls: true},
	"sync.WaitGroup.Go": {Param: 1, Calls: true},

	"encoding/gob.Decoder.Decode":  {Param: 1},
	"encoding/json.Decoder.Decode": {Param: 1},
	"encoding/json.Unmarshal":      {Param: 1},
	"encoding/xml.Decoder.Decode":  {Param: 1},
	"encoding/xml.Unmarshal":       {Param: 1},
	"io.ReadFull":                  {Param: 1},
	"os.File.Read":                 {Param: 1},
	"sort.Slice":                   {Param: 0},
	"sort.SliceStable":             {Param: 0},
}

func (a *Analysis) settle() {
	for a.changed {
		a.changed = false
		for i := 0; i < len(a.bodies); i++ { //nolint:intrange // the list grows
			f := a.bodies[i]
			if !f.read {
				f.unguarded, f.read = a.unguarded(f.code), true
			}
			for _, instr := range f.unguarded {
				site{a, f, instr}.visit()
			}
		}
	}
}

// add records that f has the effect e at instr. e.Way does not yet start with f.
func (a *Analysis) add(f *function, instr ssa.Instruction, e Effect) {
	if e.Variable != "" && f.variables == maxVariables || slices.ContainsFunc(f.Effects, func(old Effect) bool {
		return old.Variable == e.Variable && old.Path == e.Path &&
			old.param == e.param && old.Calls == e.Calls && old.Method == e.Method
	}) {
		return
	}
	if e.Variable != "" {
		f.variables++
	}
	if e.Where == "" && instr.Pos().IsValid() {
		e.Where = flow.Where(a.pass.Fset, instr.Pos())
	}
	// Wrappers and loop bodies are functions only to the compiler.
	if f.code.Synthetic == "" {
		e.Way = append([]string{Describe(f.code)}, e.Way...)
	}
	f.Effects, a.changed = append(f.Effects, e), true
}

// Describe names fn for a reader.
func Describe(fn *ssa.Function) string {
	object, ok := fn.Object().(*types.Func)
	if !ok {
		return "func literal"
	}
	return object.Pkg().Name() + strings.TrimPrefix(flow.Name(object), object.Pkg().Path())
}
