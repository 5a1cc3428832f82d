package rules

import (
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
)

// modules returns the path of the program's main module, and of all its modules.
var modules = sync.OnceValues(func() (main string, all []string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", nil
	}
	all = append(all, info.Main.Path)
	for _, dep := range info.Deps {
		all = append(all, dep.Path)
	}
	return info.Main.Path, all
})

// Std is the [Library] of the standard library's packages.
const Std = "std"

// Library returns the module that a package belongs to, or [Std]. It returns ""
// for the program's own code, which its author can change.
func Library(pkgPath string) string {
	pkgPath = strings.TrimSuffix(pkgPath, "_test")
	main, all := modules()
	module := ""
	for _, path := range all {
		if len(path) > len(module) && strings.HasPrefix(pkgPath+"/", path+"/") {
			module = path
		}
	}
	switch host, _, _ := strings.Cut(pkgPath, "/"); {
	case pkgPath == "", pkgPath == "main", host == "command-line-arguments", module != "" && module == main:
		return ""
	case module != "":
		return module
	case strings.Contains(host, "."):
		return pkgPath // the build did not record its modules
	default:
		return Std
	}
}

// An Access says whether a sender can get at the part that some fields lead to.
type Access struct {
	// Owner, unless nil, is the library type whose private field hides the part.
	Owner reflect.Type
	// Own says that one of the fields belongs to a type of the program's own. What
	// came before that field no longer matters: the program can change the field.
	Own bool
	// Private says that the last of the fields is itself a library's private one.
	Private bool

	library string // of the last private field
	trimmed bool   // that field's type is known not to rely on capacity
}

// AccessTo returns the Access to the field f of the struct t.
func AccessTo(t reflect.Type, f reflect.StructField) Access {
	switch {
	case !f.IsExported() && Library(f.PkgPath) != "":
		trimmed := Named(t.PkgPath(), t.Name()).trimmed || IsProtoMessage(Reflect(t))
		return Access{Owner: t, Private: true, library: Library(f.PkgPath), trimmed: trimmed}
	case t.PkgPath() != "" && Library(t.PkgPath()) == "":
		return Access{Own: true}
	default:
		return Access{}
	}
}

// Then returns the Access through a's fields and then through inner's.
func (a Access) Then(inner Access) Access {
	if inner.Own {
		return inner
	}
	if a.Owner == nil {
		a.Owner = inner.Owner
	}
	if inner.library != "" {
		a.library, a.trimmed = inner.library, inner.trimmed
	}
	a.Private = inner.Private
	return a
}
