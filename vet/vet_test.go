package vet_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/cloister-go/cloister/vet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// goCommand runs the go command at the root of the module and returns its output.
func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = "..", &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

// The test data imports the real library. Analysing that is most of the cost, so
// one run serves every check.
func TestAnalyzer(t *testing.T) {
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	var patterns []string
	for _, name := range []string{"captures", "fixes", "library", "processes", "results", "values", "writes"} {
		patterns = append(patterns, "./vet/testdata/"+name)
	}
	reports := map[int]string{}
	for _, result := range analysistest.RunWithSuggestedFixes(t, root, vet.Analyzer, patterns...) {
		if pkg := result.Action.Package; strings.HasSuffix(pkg.PkgPath, "/values") {
			for _, d := range result.Action.Diagnostics {
				reports[pkg.Fset.Position(d.Pos).Line] = d.Message
			}
		}
	}
	t.Run("agrees with the copier", func(t *testing.T) { compareWithCopier(t, reports) })
	t.Run("fixed code compiles", func(t *testing.T) {
		overlay := filepath.Join(t.TempDir(), "overlay.json")
		require.NoError(t, os.WriteFile(overlay, []byte(`{"Replace": {"vet/testdata/fixes/main.go": "vet/testdata/fixes/main.go.golden"}}`), 0o600))
		goCommand(t, "list", "-export", "-overlay", overlay, "./vet/testdata/fixes")
	})
}

var refusalLine = regexp.MustCompile(`(?m)^(\d+) transfer: cannot send (\S+) \(type (.*?)\): (.*)$`)

// compareWithCopier runs the program that gave the reports. The same lines must be
// refused, with the same path, type and words.
func compareWithCopier(t *testing.T, reports map[int]string) {
	source, err := os.ReadFile("testdata/values/main.go")
	require.NoError(t, err)
	lines := strings.Split(string(source), "\n")

	refusals := refusalLine.FindAllStringSubmatch(goCommand(t, "run", "./vet/testdata/values"), -1)
	require.NotEmpty(t, refusals)
	for _, refusal := range refusals {
		line, err := strconv.Atoi(refusal[1])
		require.NoError(t, err)
		path, typ, words, code := refusal[2], refusal[3], refusal[4], lines[line-1]
		report := strings.ReplaceAll(reports[line], "[...]", "[0]")
		delete(reports, line)
		switch {
		case strings.HasSuffix(code, "// unseen"):
			assert.Empty(t, report, code)
		case strings.Contains(words, "captures"):
			assert.Regexp(t, "the function at "+regexp.QuoteMeta(path)+" .*captures", report, code)
		case strings.Contains(report, "(type net.Conn)"), strings.Contains(report, "(type context.Context)"):
			assert.Contains(t, report, words, code) // only the copier knows what an interface holds
		default:
			unspaced := strings.NewReplacer(" ", "").Replace // reflect and go/types space types differently
			assert.Equal(t, unspaced("value cannot be sent: "+path+" (type "+typ+"): "+words), unspaced(report), code)
		}
	}
	assert.Empty(t, reports, "the analyzer reports these lines, but the copier accepts them")
}

func TestLibraryDoesNotLinkTools(t *testing.T) {
	const module = "github.com/cloister-go/cloister/"
	checked := 0
	for line := range strings.Lines(goCommand(t, "list", "-f", "{{.ImportPath}} {{.Deps}}", "./...")) {
		pkg, deps, _ := strings.Cut(line, " ")
		if !strings.HasPrefix(pkg, module+"vet") && pkg != module+"cmd/cloistervet" {
			checked++
			assert.False(t, strings.Contains(deps, "golang.org/x/tools"), pkg)
		}
	}
	assert.Greater(t, checked, 5)
}
