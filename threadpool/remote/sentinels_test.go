package remote

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
)

func TestEverySentinelOfCloistersCrosses(t *testing.T) {
	var declared []string
	for _, dir := range []string{"actor", "future", "supervision", "threadpool", "threadpool/remote", "transfer"} {
		for _, path := range testutil.Must(filepath.Glob(filepath.Join("../..", dir, "*.go"))) {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file := testutil.Must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Err") {
					declared = append(declared, file.Name.Name+"."+spec.Names[0].Name)
				}
			}
		}
	}
	assert.ElementsMatch(t, declared, slices.Collect(maps.Keys(sentinels)), "list each in register.go")

	for name, err := range sentinels {
		for _, codec := range []*call.Codec{call.ForProcesses, call.ForNodes} {
			assert.Same(t, err, codec.DecodeError(codec.EncodeError(err)), name)
		}
	}
}
