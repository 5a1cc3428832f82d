package crossing

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// memory returns the refusals among what a variable or map that is made in this
// function is certainly given before filled, and still holds when at reads it.
func (in *inspection) memory(object ssa.Value, filled, at ssa.Instruction) (refusals []Refusal) {
	if object.Parent() != at.Parent() {
		return nil
	}
	u := in.usage(object, at)
	if u.escapes {
		return nil
	}
	for _, w := range u.writes {
		if !flow.Precedes(w.instr, filled) {
			continue
		}
		for _, refusal := range under(w.path, in.value(w.value)) {
			if u.lasts(w, refusal) {
				refusals = append(refusals, refusal)
			}
		}
	}
	return refusals
}

// A usage is what a function does with one object before the instruction at.
type usage struct {
	*Judge
	at      ssa.Instruction
	seen    map[ssa.Value]bool
	writes  []write
	reads   []string // the paths of parts that are read by themselves
	escapes bool     // code that is not in view may change it
}

type write struct {
	path  string
	value ssa.Value
	instr ssa.Instruction
}

func (j *Judge) usage(object ssa.Value, at ssa.Instruction) *usage {
	u := &usage{Judge: j, at: at, seen: map[ssa.Value]bool{}}
	u.follow(object, "")
	return u
}

// lasts reports whether the refused part that w wrote is still there at the end.
func (u *usage) lasts(w write, refusal Refusal) bool {
	overwritten := slices.ContainsFunc(u.writes, func(other write) bool {
		return other != w && flow.Within(refusal.Path, other.path) && !flow.Precedes(other.instr, w.instr)
	})
	// Whoever reads a part can change what it refers to, or trust it if it is a function.
	exposed := slices.ContainsFunc(u.reads, func(read string) bool {
		return flow.Within(refusal.Path, read) && (read != refusal.Path || refusal.IsFunc())
	})
	return !overwritten && !exposed
}

// follow records the uses of ref, which refers to the part of the object at path.
func (u *usage) follow(ref ssa.Value, path string) {
	if u.seen[ref] {
		return
	}
	u.seen[ref] = true
	for _, use := range *ref.Referrers() {
		if use != u.at && !flow.Precedes(u.at, use) && !u.record(ref, path, use) {
			u.escapes = true
		}
	}
}

// record notes one use of ref, and reports whether its whole effect is known.
func (u *usage) record(ref ssa.Value, path string, use ssa.Instruction) bool {
	switch use := use.(type) {
	case *ssa.FieldAddr:
		t := flow.Deref(use.X.Type())
		if fields(t) == nil { // a type parameter
			return false
		}
		if name := fields(t)[use.Field].Name(); u.copiesField(t, name) {
			u.follow(use, path+"."+name)
		}
	case *ssa.IndexAddr:
		selector, ok := element(use.Index)
		if !ok {
			return false
		}
		u.follow(use, path+selector)
	case *ssa.Store:
		if use.Addr == ref {
			u.writes = append(u.writes, write{path, use.Val, use})
			return true
		}
		// It may be one part of a larger value, which the caller has followed here.
		switch use.Addr.(type) {
		case *ssa.FieldAddr, *ssa.IndexAddr:
			return path == ""
		}
		return false
	case *ssa.MapUpdate:
		if use.Map == ref {
			selector, ok := element(use.Key)
			u.writes = append(u.writes, write{path + selector, use.Value, use})
			return ok
		}
	case *ssa.UnOp:
		if path != "" {
			u.reads = append(u.reads, path)
		}
	case *ssa.Slice:
		u.follow(use, path)
		return isWhole(use)
	case *ssa.ChangeType, *ssa.MakeInterface, *ssa.Phi:
		u.follow(use.(ssa.Value), path)
	case *ssa.Call:
		return u.Transfers(use.Common()) || slices.Contains([]string{"append", "cap", "len"}, flow.Builtin(use.Common()))
	case *ssa.BinOp, *ssa.Return:
	default:
		return false
	}
	return true
}

// element returns the selector for an index or key, and whether it is a constant.
func element(index ssa.Value) (string, bool) {
	if c, ok := index.(*ssa.Const); ok && c.Value != nil {
		return "[" + c.Value.ExactString() + "]", true
	}
	return anyIndex, false
}
