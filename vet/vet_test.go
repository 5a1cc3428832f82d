package vet_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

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
	dirs, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	reports := analyze(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { checkExpectations(t, dir, reports) })
	}
	for _, name := range []string{"closures", "values"} {
		t.Run(name+" agree with the copier", func(t *testing.T) { compareWithCopier(t, "testdata/"+name, reports) })
	}
	t.Run("fixed code runs", func(t *testing.T) { checkFixes(t, "testdata/fixes", reports) })
}

var refusalLine = regexp.MustCompile(`(?m)^(\d+) transfer: cannot send (.+?) \(type (.*?)\): (.*)$`)

// compareWithCopier runs the program that gave the reports. The same lines must be
// refused, with the same path, type and words.
func compareWithCopier(t *testing.T, dir string, all reports) {
	file := filepath.Join(dir, "main.go")
	lines := strings.Split(read(t, file), "\n")
	reports := map[int]string{}
	for _, r := range all[file] {
		reports[r.line] = r.Message
	}

	refusals := refusalLine.FindAllStringSubmatch(goCommand(t, "run", "./vet/"+dir), -1)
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
		case strings.Contains(report, "the function at"): // only the analyzer knows the variable's name
			root, _, _ := strings.Cut(strings.TrimPrefix(report, "value cannot be sent: the function at "), " ")
			assert.True(t, strings.HasPrefix(path, root), "%s: the copier refuses %s", code, path)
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
