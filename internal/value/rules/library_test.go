package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A rule for a type that a new release has renamed would silently stop applying.
func TestEveryRuleNamesATypeThatExists(t *testing.T) {
	args := []string{"list", "-find", "-e", "-f", "{{.ImportPath}}\t{{.Dir}}"}
	for path := range library {
		args = append(args, path)
	}
	listing, err := exec.CommandContext(t.Context(), "go", args...).Output()
	require.NoError(t, err)

	for line := range strings.Lines(string(listing)) {
		path, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if dir == "" && Library(path) != Std {
			continue // not a dependency of this module
		}
		require.NotEmpty(t, dir, "package %s", path)
		types := declaredTypes(t, dir)
		for name, rule := range library[path] {
			fields, ok := types[name]
			assert.True(t, ok || name == everyType, "%s.%s", path, name)
			assert.Subset(t, fields, rule.resetFields, "%s.%s", path, name)
		}
	}
}

// declaredTypes returns the field names of each type in dir, on any platform.
func declaredTypes(t *testing.T, dir string) map[string][]string {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	types := map[string][]string{}
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.TypeSpec); ok {
				types[spec.Name.Name] = append(types[spec.Name.Name], fieldNames(spec.Type)...)
			}
			_, isFunc := n.(*ast.FuncDecl)
			return !isFunc
		})
	}
	return types
}

func fieldNames(typ ast.Expr) (names []string) {
	if s, ok := typ.(*ast.StructType); ok {
		for _, field := range s.Fields.List {
			for _, name := range field.Names {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

func TestNamed(t *testing.T) {
	assert.Equal(t, Refused, Named("os", "File").Treatment)
	assert.Equal(t, WeakPointer, Named("weak", "Pointer[example.com/a.T]").Treatment)
	assert.Equal(t, Assigned, Named("google.golang.org/protobuf/internal/filedesc", "Message").Treatment)
	assert.Zero(t, Named("example.com/os", "File"))
}
