package vet

import (
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// A packageFact is what a package's importers need to know about it. The lists
// include those of its own imports.
type packageFact struct {
	Lookalike bool     // its path is like those of the standard library, which it is not in
	Shared    []string // the types given to transfer.ShareType
	Remote    []string // the tasks given to remote.Register
}

func (*packageFact) AFact() {}

// A survey is one pass over the calls of a package, ahead of the checks.
type survey struct {
	pass     *analysis.Pass
	pkg      *flow.Package
	standard bool
	handoffs []ssa.CallInstruction

	shared, remote map[string]bool
	// trusted holds the func values given to transfer.Trust, and the closures
	// given to other code, which may do that.
	trusted map[ssa.Value]bool
	used    map[ssa.Value]bool // those given to transfer.Use
}

func newSurvey(pass *analysis.Pass, pkg *flow.Package) *survey {
	s := &survey{
		pass: pass, pkg: pkg, standard: isStandard(pass),
		shared: map[string]bool{}, remote: map[string]bool{}, trusted: map[ssa.Value]bool{}, used: map[ssa.Value]bool{},
	}
	for _, imported := range pass.Pkg.Imports() {
		var fact packageFact
		pass.ImportPackageFact(imported, &fact)
		for _, name := range fact.Shared {
			s.shared[name] = true
		}
		for _, name := range fact.Remote {
			s.remote[name] = true
		}
	}
	for _, fn := range pkg.Funcs {
		for instr := range flow.Instructions(fn) {
			if call, ok := instr.(ssa.CallInstruction); ok && !s.standard {
				s.note(call)
			}
		}
	}
	if lookalike := !s.standard && looksStandard(pass.Pkg); lookalike || len(s.shared)+len(s.remote) > 0 {
		pass.ExportPackageFact(&packageFact{lookalike, slices.Sorted(maps.Keys(s.shared)), slices.Sorted(maps.Keys(s.remote))})
	}
	return s
}

func (s *survey) note(instr ssa.CallInstruction) {
	call := instr.Common()
	switch flow.Name(flow.Callee(call)) {
	case shareTypeFunc:
		for _, t := range call.StaticCallee().TypeArgs() {
			s.shared[typeKey(t)] = true
		}
	case trustFunc:
		s.trusted[s.pkg.Unboxed(call.Args[0])] = true
	case flow.UseFunc:
		s.used[s.pkg.Unboxed(call.Args[0])] = true
		return
	}
	if roles := rolesOf(call); roles != nil {
		if i := slices.Index(roles, registered); i >= 0 {
			if fn := s.pkg.Function(call.Args[i]); fn != nil {
				s.remote[flow.Generic(fn).String()] = true
			}
		}
		s.handoffs = append(s.handoffs, instr)
		return
	}
	for _, arg := range call.Args {
		if v, ok := s.pkg.Unboxed(arg).(*ssa.MakeClosure); ok {
			s.trusted[v] = true
		}
	}
}

// isShared reports whether t, or what it points to, was given to transfer.ShareType.
func (s *survey) isShared(t types.Type) bool {
	return len(s.shared) > 0 && (s.shared[typeKey(t)] || s.shared[typeKey(flow.Deref(t))])
}

func typeKey(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return "*" + typeKey(pointer.Elem())
	}
	return types.Unalias(t).String()
}

// isStandard tells the standard library from a module whose path has no dot.
func isStandard(pass *analysis.Pass) bool {
	inModule := pass.Module != nil && pass.Module.Path != "" && pass.Module.Path != "std"
	return !inModule && looksStandard(pass.Pkg)
}

func looksStandard(pkg *types.Package) bool {
	first, _, _ := strings.Cut(pkg.Path(), "/")
	return !strings.Contains(first, ".") && first != "command-line-arguments"
}

// isLibrary reports whether pkg is part of Cloister's library.
func isLibrary(pkg *types.Package) bool {
	rest, ok := strings.CutPrefix(pkg.Path(), cloister)
	first, _, _ := strings.Cut(rest, "/")
	return ok && slices.Contains([]string{"actor", "future", "internal", "supervision", "threadpool", "transfer"}, first)
}

// isOwn reports whether pkg is in the module under analysis.
func (s *survey) isOwn(pkg *types.Package) bool {
	return pkg == s.pass.Pkg || s.pass.Module != nil && strings.HasPrefix(pkg.Path()+"/", s.pass.Module.Path+"/")
}

// isQuiet reports whether pkg looks after its own variables.
func (s *survey) isQuiet(pkg *types.Package) bool {
	var fact packageFact
	s.pass.ImportPackageFact(pkg, &fact)
	return isLibrary(pkg) || looksStandard(pkg) && !fact.Lookalike
}

// isOpaque reports whether this package synchronises by means that the analysis
// cannot follow, so that its functions are taken to have no effects.
func (s *survey) isOpaque() bool {
	first, _, _ := strings.Cut(s.pass.Pkg.Path(), "/")
	return isLibrary(s.pass.Pkg) ||
		s.standard && slices.Contains([]string{"internal", "reflect", "runtime", "sync", "syscall", "testing"}, first)
}
