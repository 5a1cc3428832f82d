// Package docs_test checks the manual against the code.
package docs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
)

var (
	// A block of Go is a whole file. A block of text straight after it is its output.
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	link    = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

func pages() map[string]string {
	texts := map[string]string{}
	for _, path := range append(testutil.Must(filepath.Glob("*.md")), "../README.md") {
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

func TestTheCodeCompilesAndPrintsWhatIsShown(t *testing.T) {
	ran := 0
	for page, text := range pages() {
		for i, block := range goBlock.FindAllStringSubmatch(text, -1) {
			t.Run(fmt.Sprint(filepath.Base(page), i), func(t *testing.T) {
				dir := t.TempDir()
				source, overlay := filepath.Join(dir, "block.go"), filepath.Join(dir, "overlay.json")
				require.NoError(t, os.WriteFile(source, []byte(block[1]), 0o600))
				replace := map[string]any{"Replace": map[string]string{testutil.Must(filepath.Abs("block/block.go")): source}}
				require.NoError(t, os.WriteFile(overlay, testutil.Must(json.Marshal(replace)), 0o600))

				verb := "build"
				if strings.HasPrefix(block[1], "package main") {
					verb = "run"
					ran++
				}
				out, err := goCommand(nil, verb, "-overlay", overlay, "./block")
				require.NoError(t, err, out)
				assert.Equal(t, block[2], out)
			})
		}
	}
	assert.Positive(t, ran)
}

func TestTheLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages() {
		for _, match := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, "in %s", page)
		}
	}
}

func TestAnUnsupportedTargetFailsToBuildAndSaysWhy(t *testing.T) {
	for _, target := range [][]string{{"GOOS=linux", "GOARCH=386"}, {"GOOS=freebsd", "GOARCH=amd64"}} {
		out, err := goCommand(target, "build", "../transfer")
		require.Error(t, err)
		assert.Contains(t, out, "Cloister_needs_64_bit_Linux_macOS_or_Windows")
	}
}

func TestOnlyTheRemotePackageLinksGRPCAndTheLowerOnesNoProtoActor(t *testing.T) {
	for banned, packages := range map[string][]string{
		"google.golang.org/grpc": {"../threadpool", "../actor"},
		"protoactor":             {"../future", "../supervision", "../transfer"},
	} {
		out, err := goCommand(nil, append([]string{"list", "-deps"}, packages...)...)
		require.NoError(t, err, out)
		assert.NotContains(t, out, banned)
	}
}
