package vet

import (
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/cloister-go/cloister/vet/internal/flow"
)

// staying lists the functions that take code or arbitrary data and send it nowhere.
var staying = []string{
	"actor.Func.Receive", "actor.Local.Set", "actor.WithDeadLetterHandler", "actor.WithErrorHandler", "actor.WithPanicHandler",
	"future.Catch", "future.Completed", "future.Finally", "future.Then",
	"threadpool.WithPanicHandler", "threadpool/remote.WithOnListen",
	"transfer.Share", "transfer.Trust", "transfer.Use", "transfer.WeakMap.Set",
}

func TestEveryEntryPointIsKnown(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Context: t.Context()},
		cloister+"actor/...", cloister+"future/...", cloister+"supervision/...", cloister+"threadpool/...", cloister+"transfer/...")
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(loaded))

	unmatched := maps.Clone(entries)
	for _, fn := range exportedFuncs(loaded) {
		name := flow.Name(fn)
		params := slices.Collect(fn.Signature().Params().Variables())
		if recv := fn.Signature().Recv(); recv != nil {
			params = slices.Insert(params, 0, recv)
		}
		roles, known := entries[name]
		delete(unmatched, name)
		if !known && slices.ContainsFunc(params, func(p *types.Var) bool { return isCode(p.Type()) || isData(p.Type()) }) {
			assert.Contains(t, staying, strings.TrimPrefix(name, cloister), "add it to entries, or to staying")
		}
		if !known {
			continue
		}
		require.LessOrEqual(t, len(roles), len(params), name)
		for i, param := range params {
			switch r := append(roles, make([]role, len(params))...)[i]; r {
			case task, registered, bootloader, initializer, constructor:
				assert.True(t, isCode(param.Type()), "%s: %s", name, param)
			case argument, message, value:
				assert.True(t, isData(param.Type()), "%s: %s", name, param)
			case items:
				assert.True(t, isData(itemType(param.Type())), "%s: %s", name, param)
			case stays:
				assert.False(t, isCode(param.Type()) || isData(param.Type()), "%s: %s", name, param)
			}
		}
	}
	assert.Empty(t, unmatched, "these entries name no function")
}

func isCode(t types.Type) bool { _, ok := t.(*types.Signature); return ok }
func isData(t types.Type) bool { _, ok := t.(*types.TypeParam); return ok }

func exportedFuncs(loaded []*packages.Package) (funcs []*types.Func) {
	for _, pkg := range loaded {
		if strings.Contains(pkg.PkgPath, "/internal/") {
			continue
		}
		for _, name := range pkg.Types.Scope().Names() {
			switch object := pkg.Types.Scope().Lookup(name).(type) {
			case *types.Func:
				funcs = append(funcs, object)
			case *types.TypeName:
				if named, ok := object.Type().(*types.Named); ok && object.Exported() {
					funcs = slices.AppendSeq(funcs, named.Methods())
				}
			}
		}
	}
	return slices.DeleteFunc(funcs, func(fn *types.Func) bool { return !fn.Exported() })
}
