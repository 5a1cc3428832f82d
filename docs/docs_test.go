// Package docs_test checks the manual against the code.
package docs_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	// Only the blocks use these. Importing them has go test run again when they change.
	_ "github.com/cloister-go/cloister/actor"
	_ "github.com/cloister-go/cloister/threadpool/remote"

	"github.com/cloister-go/cloister/internal/testutil"
)

var (
	// A block of Go is a whole file. A block of text straight after it is its output.
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	anyBlock    = regexp.MustCompile("(?s)```.*?```")
	anyCode     = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	mainPackage = regexp.MustCompile(`(?m)^package main$`)
	testFunc    = regexp.MustCompile(`(?m)^func Test`)
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// pages returns the text of the manual's pages by path.
func pages() map[string]string {
	texts := map[string]string{}
	for _, path := range append(testutil.Must(filepath.Glob("*.md")), "../README.md", "../CHANGELOG.md") {
		texts[path] = strings.ReplaceAll(string(testutil.Must(os.ReadFile(path))), "\r\n", "\n")
	}
	return texts
}

func goCommand(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// A block is a Go file in the manual: a program, a test, or a package that is only compiled.
type block struct {
	name           string // the page and the line, as in "tutorial-12"
	source, output string
}

func (b block) isTest() bool    { return testFunc.MatchString(b.source) }
func (b block) isProgram() bool { return !b.isTest() && mainPackage.MatchString(b.source) }

func blocks() (all []block) {
	for page, text := range pages() {
		for _, at := range goBlock.FindAllStringIndex(text, -1) {
			parts := goBlock.FindStringSubmatch(text[at[0]:at[1]])
			line := 1 + strings.Count(text[:at[0]], "\n")
			name := fmt.Sprintf("%s-%d", strings.TrimSuffix(filepath.Base(page), ".md"), line)
			all = append(all, block{name, parts[1], parts[2]})
		}
	}
	return all
}

// build compiles the blocks and returns the folder of their executables. An overlay makes
// each a package of this module, so that one go command builds all the blocks of a kind.
func build(t *testing.T, all []block) (bin string) {
	sources, bin := t.TempDir(), t.TempDir()
	overlay := filepath.Join(sources, "overlay.json")
	files := map[string]string{}
	var programs, tests, libraries []string
	for _, b := range all {
		pkg, file := "./blocks/"+b.name, "block.go"
		switch {
		case b.isProgram():
			programs = append(programs, pkg)
		case b.isTest():
			tests, file = append(tests, pkg), "block_test.go"
		default:
			libraries = append(libraries, pkg)
		}
		source := filepath.Join(sources, b.name+".go")
		require.NoError(t, os.WriteFile(source, []byte(b.source), 0o600))
		files[testutil.Must(filepath.Abs(filepath.Join(pkg, file)))] = source
	}
	require.NoError(t, os.WriteFile(overlay, testutil.Must(json.Marshal(map[string]any{"Replace": files})), 0o600))

	// Linking takes most of the time, and much less without debugging information.
	flags := []string{"-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", bin + string(filepath.Separator)}
	for _, args := range [][]string{
		slices.Concat([]string{"build"}, flags, programs),
		slices.Concat([]string{"test", "-c", "-vet=off"}, flags, tests),
		slices.Concat([]string{"build", "-overlay", overlay}, libraries),
	} {
		out, err := goCommand(nil, args...)
		require.NoError(t, err, out)
	}
	return bin
}

func TestTheCodeCompilesAndPrintsWhatIsShown(t *testing.T) {
	all := blocks()
	bin := build(t, all)
	for _, b := range all {
		executable, want := b.name, b.output
		if b.isTest() {
			executable, want = b.name+".test", "PASS\n"
		} else if !b.isProgram() {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, filepath.Join(bin, executable))
			cmd.Dir = t.TempDir()
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Equal(t, want, string(out))
		})
	}
}

// anchors returns the names by which a link can point to the headings of a page.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestTheLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages() {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
			_, err := os.Stat(target)
			if assert.NoError(t, err, "in %s", page) && match[2] != "" {
				assert.Contains(t, anchors(string(testutil.Must(os.ReadFile(target)))), match[2], "in %s", page)
			}
		}
	}
}
