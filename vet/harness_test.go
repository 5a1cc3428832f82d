package vet_test

import (
	"cmp"
	"encoding/json"
	"go/format"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/cloister-go/cloister/vet"
)

// This file does the work of package analysistest, which encodes every fact again
// for each package that imports it, and so takes several times as long.

type report struct {
	analysis.Diagnostic
	file *token.File
	line int
}

// reports holds the reports by file name, relative to this directory.
type reports map[string][]report

func analyze(t *testing.T, dirs []string) reports {
	here, err := os.Getwd()
	require.NoError(t, err)
	var patterns []string
	for _, dir := range dirs {
		patterns = append(patterns, "./"+dir)
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax | packages.NeedModule, Context: t.Context()}, patterns...)
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(loaded))
	graph, err := checker.Analyze([]*analysis.Analyzer{vet.Analyzer}, loaded, nil)
	require.NoError(t, err)

	all := reports{}
	for _, action := range graph.Roots {
		require.NoError(t, action.Err)
		for _, d := range action.Diagnostics {
			file := action.Package.Fset.File(d.Pos)
			name, err := filepath.Rel(here, file.Name())
			require.NoError(t, err)
			all[name] = append(all[name], report{d, file, file.Line(d.Pos)})
		}
	}
	return all
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func goFiles(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	return names
}

var quoted = regexp.MustCompile("`([^`]*)`")

// checkExpectations checks that each line has exactly the reports that its comment
// wants: one for each regular expression between back quotes.
func checkExpectations(t *testing.T, dir string, all reports) {
	for _, name := range goFiles(t, dir) {
		left := slices.Clone(all[name])
		for i, line := range strings.Split(read(t, name), "\n") {
			_, wants, _ := strings.Cut(line, "// want ")
			for _, want := range quoted.FindAllStringSubmatch(wants, -1) {
				pattern := regexp.MustCompile(want[1])
				if at := slices.IndexFunc(left, func(r report) bool { return r.line == i+1 && pattern.MatchString(r.Message) }); at >= 0 {
					left = slices.Delete(left, at, at+1)
				} else {
					t.Errorf("%s:%d: no report matches %s", name, i+1, want[0])
				}
			}
		}
		for _, r := range left {
			t.Errorf("%s:%d: unexpected report: %s", name, r.line, r.Message)
		}
	}
}

// checkFixes applies the fixes, compares each file with its golden one, and runs the result.
func checkFixes(t *testing.T, dir string, all reports) {
	golden := map[string]string{}
	for _, name := range goFiles(t, dir) {
		var edits []analysis.TextEdit
		for _, r := range all[name] {
			for _, fix := range r.SuggestedFixes {
				edits = append(edits, fix.TextEdits...)
			}
		}
		slices.SortFunc(edits, func(a, b analysis.TextEdit) int { return cmp.Compare(b.Pos, a.Pos) })
		text := []byte(read(t, name))
		for _, edit := range slices.CompactFunc(edits, func(a, b analysis.TextEdit) bool { return a.Pos == b.Pos }) {
			file := all[name][0].file
			text = slices.Replace(text, file.Offset(edit.Pos), file.Offset(edit.End), edit.NewText...)
		}
		fixed, err := format.Source(text)
		require.NoError(t, err)
		assert.Equal(t, read(t, name+".golden"), string(fixed))
		golden[filepath.Join("vet", name)] = filepath.Join("vet", name+".golden")
	}
	overlay, err := json.Marshal(map[string]any{"Replace": golden})
	require.NoError(t, err)
	overlayFile := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))
	assert.Equal(t, "[10 20] <nil>\n[3 4] <nil>\n[2 3] <nil>\n[7] <nil>\n", goCommand(t, "run", "-overlay", overlayFile, "./vet/"+dir))
}
