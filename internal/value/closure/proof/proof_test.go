package proof

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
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

	"github.com/cloister-go/cloister/internal/value/closure/site"
)

var directory = flag.String("builds", "", "run the proof, and keep its builds in this `directory`")

// toolchains holds values for GOTOOLCHAIN.
var toolchains = []string{"local", "go1.27.3"}

type build struct {
	name, goos, goarch string
	flags              []string
}

// builds lists the ways to build. Most compile every package anew, so only some
// add gRPC, Proto.Actor and x/tools to the program, with the tag "large".
var builds = []build{
	{"plain", "linux", "amd64", []string{"-tags=large"}},
	{"external", "linux", "amd64", []string{"-tags=large", "-ldflags=-linkmode=external"}},
	{"race", "linux", "amd64", []string{"-tags=large", "-race"}},
	{"cover", "linux", "amd64", []string{"-cover", "-coverpkg=all"}},
	{"pie", "linux", "amd64", []string{"-buildmode=pie"}},
	{"unoptimised", "linux", "amd64", []string{"-gcflags=all=-N -l"}},
	{"pgo", "linux", "amd64", nil},
	{"arm64", "linux", "arm64", []string{"-tags=large"}},
	{"darwin-amd64", "darwin", "amd64", nil},
	{"darwin-arm64", "darwin", "arm64", nil},
	{"darwin-arm64-race-unoptimised", "darwin", "arm64", []string{"-race", "-gcflags=all=-N -l"}},
	{"windows-amd64", "windows", "amd64", nil},
	{"windows-arm64", "windows", "arm64", nil},
}

func forEachToolchain(t *testing.T, test func(t *testing.T, toolchain string)) {
	if *directory == "" {
		t.Skip("takes minutes; run it with -builds")
	}
	for _, toolchain := range toolchains {
		t.Run(toolchain, func(t *testing.T) { test(t, toolchain) })
	}
}

func TestLayoutsAgreeWithDWARF(t *testing.T) {
	forEachToolchain(t, func(t *testing.T, toolchain string) {
		for _, b := range builds {
			t.Run(b.name, func(t *testing.T) {
				path := b.compile(t, toolchain, "./testdata/program")
				x := open(t, path, b.goos)
				layouts := findLayouts(t, x, b.goarch)
				compareWithDWARF(t, x, layouts)
				if b.goos == "linux" {
					compareWithRun(t, x, layouts, b.command(path))
				}
			})
		}
	})
}

func (b build) compile(t *testing.T, toolchain string, sources ...string) string {
	path := filepath.Join(*directory, toolchain+"-"+b.name)
	if b.name == "pgo" {
		profile := path + ".pprof"
		if _, err := os.Stat(profile); err != nil {
			output(t, exec.Command(builds[0].compile(t, toolchain, sources...), profile))
		}
		b.flags = []string{"-pgo=" + profile}
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, b.flags, sources)...)
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain, "GOOS="+b.goos, "GOARCH="+b.goarch)
	output(t, cmd)
	return path
}

func (b build) command(path string) *exec.Cmd {
	if b.goarch == "arm64" {
		return exec.Command("qemu-aarch64", path)
	}
	return exec.Command(path)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%v\n%s%s", cmd, out, &stderr)
	return string(out)
}

// findLayouts returns the type of every closure that escapes, by its code.
//
// Allocating a closure is the only reason to load its type, other than to copy it
// into place. So if each function that loads one has a site for it, none was missed.
func findLayouts(t *testing.T, x *executable, arch string) map[uintptr]uintptr {
	m := site.Module{Arch: site.Archs[arch], Program: x, Text: x.text}
	layouts := map[uintptr]uintptr{}
	m.References(x.text, func(pc, addr uintptr) bool {
		if x.closureFields(addr) == nil {
			return true
		}
		s, ok := m.Trace(pc)
		if !assert.True(t, ok && s.Type == addr, "no site at %#x, which loads %s", pc, x.typeName(addr)) {
			return true
		}
		assert.NotEmpty(t, x.names[s.Code], "the site at %#x stores no function", pc)
		assert.Equal(t, cmp.Or(layouts[s.Code], addr), addr, "%s has two layouts", x.names[s.Code])
		layouts[s.Code] = addr
		return true
	})
	for code, typ := range layouts {
		s, _ := m.Find(code)
		assert.Equal(t, typ, s.Type, "searching from %s", x.names[code])
	}
	require.Greater(t, len(layouts), 200)
	return layouts
}

// receiverName matches the name of the receiver's type in that of a method value.
var receiverName = regexp.MustCompile(`\.(?:\(\*)?(\w+)(?:\[.*\])?\)?\.\w+-fm$`)

func compareWithDWARF(t *testing.T, x *executable, layouts map[uintptr]uintptr) {
	captures := x.capturedVariables()
	var methods, described, variables int
	for code, typ := range layouts {
		name, fields := x.names[code], x.closureFields(typ)
		// DWARF says nothing about a method value, but its name gives the receiver.
		if match := receiverName.FindStringSubmatch(name); match != nil {
			methods++
			assert.Contains(t, x.typeName(fields[0].typ), "."+match[1], name)
		}
		if len(captures[code]) > 0 {
			described++
		}
		for _, v := range captures[code] {
			variables++
			assert.True(t, slices.ContainsFunc(v.forms, func(f field) bool { return slices.Contains(fields, f) }),
				"%s captures %+v, but its layout is %s: %v", name, v, x.typeName(typ), fields)
		}
	}
	t.Logf("%d layouts: %d method values, and %d in DWARF with %d variables", len(layouts), methods, described, variables)
	// The rest wrap a go statement, or have had their variables optimised away.
	assert.Greater(t, methods+described, len(layouts)*3/4)
}

// compareWithRun checks that the program, running, finds the same layouts.
func compareWithRun(t *testing.T, x *executable, layouts map[uintptr]uintptr, cmd *exec.Cmd) {
	base, codes := x.symbols["main.main"], slices.Collect(maps.Keys(layouts))
	var input strings.Builder
	for _, code := range codes {
		fmt.Fprintln(&input, int(code-base))
	}
	cmd.Stdin = strings.NewReader(input.String())
	answers := strings.NewReader(output(t, cmd))
	times := make([]time.Duration, len(codes))
	for i, code := range codes {
		var offset int
		must(fmt.Fscanln(answers, &offset, &times[i]))
		assert.Equal(t, layouts[code], base+uintptr(offset), x.names[code])
	}
	first := times[0]
	slices.Sort(times)
	t.Logf("%d MB of code; the first took %v, the median %v, the 99th percentile %v, the slowest %v",
		(x.text.End-x.text.Start)>>20, first, times[len(times)/2], times[len(times)*99/100], times[len(times)-1])
}
