package proof

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var seed = flag.Uint64("seed", 1, "the seed of the generated closures")

// A kind is a type of captured variable, with code to make one from the int n, to
// describe the one named @, and to change what it refers to if anything can.
type kind struct{ typ, make, describe, change string }

// kinds lists first those that cannot change.
var kinds = []kind{
	{"bool", "n%2 == 0", "@", ""},
	{"int8", "int8(n)", "@", ""},
	{"uint16", "uint16(n * 7)", "@", ""},
	{"float32", "float32(n) / 3", "@", ""},
	{"int", "n * 31", "@", ""},
	{"int", "n/7 + n%5 - min(n, 9)<<(n&3) ^ max(-n, n*n)", "@", ""},
	{"uint64", "uint64(float64(n)*1.5+0.25) | 0x123456789abc0000", "@", ""},
	{"float64", "float64(n)*float64(n) - 1/float64(n+1)", "@", ""},
	{"complex128", "complex(float64(n), 1)", "@", ""},
	{"[3]byte", "[3]byte{byte(n), 2, 3}", "@", ""},
	{"struct{}", "struct{}{}", "@", ""},
	{"string", "text(n)", "@", ""},
	{"[2]string", "[2]string{text(n), `constant`}", "@", ""},
	{"flat", "flat{int8(n), 2, [3]uint16{3, 4, uint16(n)}}", "@", ""},
	{"time.Time", "moment(n)", "@", ""},
	{"any", "any(text(n))", "@", ""},
	{"error", "fmt.Errorf(`%d: %w`, n, os.ErrClosed)", "@", ""},
	{"func() int", "adder(n)", "@()", ""},
	{"*int", "new(n)", "*@", "*@++"},
	{"*large", "&large{[40]int{39: n}}", "*@", "@.words[39]++"},
	{"[]string", "[]string{text(n), text(n + 1)}", "@", "@[1] += `!`"},
	{"map[string]int", "map[string]int{text(n): n}", "@", "@[`new`]++"},
	{"any", "any(&flat{b: float64(n)})", "@", "@.(*flat).b++"},
	{"mixed", "mixed{true, new(n), text(n), []*int{new(n)}}", "@.b, *@.p, @.s, *@.list[0]", "*@.p++; *@.list[0]--"},
	{"[9]*int", "[9]*int{8: new(n)}", "*@[8]", "*@[8]++"},
	{"*ring", "newRing(n)", "@.next.next.n, @.next.next == @", "@.n++"},
}

// generate returns the source of n cases for testdata/generated/check.go.
func generate(r *rand.Rand, n int) string {
	var declarations, list strings.Builder
	for i := range n {
		source, fixed := generateCase(r, i)
		declarations.WriteString(source)
		fmt.Fprintf(&list, "{make%d, %t},\n", i, fixed)
	}
	return fmt.Sprintf("package main\nimport (\"fmt\"; \"os\"; \"time\")\nvar _, _, _ = fmt.Sprint, os.Exit, time.Now\n%s\nvar cases = []testCase{\n%s}\n",
		&declarations, &list)
}

// The ways in which a case makes its closure.
const (
	literal = iota
	nested
	methodValue
	inGenericCode
	forms
)

func generateCase(r *rand.Rand, i int) (source string, fixed bool) {
	form, count := r.IntN(forms), 1+r.IntN(7)
	if r.IntN(20) == 0 {
		count = 60 // past the size at which the allocator adds a header
	}
	choices := kinds
	if r.IntN(2) == 0 {
		choices = kinds[:slices.IndexFunc(kinds, func(k kind) bool { return k.change != "" })]
	}
	inStruct := form == methodValue || form == inGenericCode
	if form == inGenericCode {
		count = 1 // so that the struct is small enough to be captured by value
	}
	fixed = true
	var fields, makes, changes, descriptions string
	for j := range count {
		k, name := choices[r.IntN(len(choices))], fmt.Sprint("v", j)
		fields += name + " " + k.typ + "\n"
		if inStruct {
			makes += k.make + ",\n"
			name = "s." + name
		} else {
			makes += name + " := " + k.make + "\n"
		}
		descriptions += strings.ReplaceAll(k.describe, "@", name) + ", "
		changes += strings.ReplaceAll(k.change, "@", name) + "\n"
		fixed = fixed && k.change == ""
		if !inStruct && k.typ != "struct{}" && r.IntN(8) == 0 { // captured by reference
			changes += name + " = " + k.make + "\n"
			fixed = false
		}
	}
	body := fmt.Sprintf("{\nif change {\n%s}\nreturn describe(%s)\n}", changes, descriptions)
	var closure string
	switch form {
	case literal:
		closure = makes + "n++\nreturn func(change bool) string " + body
	case nested:
		closure = makes + "n++\ninner := func(change bool) string " + body + "\nreturn func(change bool) string { return inner(change) }"
	case methodValue:
		source = fmt.Sprintf("func (s type%d) probe(change bool) string %s\n", i, body)
		closure = fmt.Sprintf("return type%d{\n%s}.probe", i, makes)
	case inGenericCode:
		closure = fmt.Sprintf("return generic(type%d{\n%s}, func(s type%[1]d, change bool) string %[3]s)", i, makes, body)
	}
	return fmt.Sprintf("type type%d struct {\n%s}\n%sfunc make%[1]d(n int) probe {\n%[4]s\n}\n", i, fields, source, closure), fixed
}

func TestGeneratedClosuresSurviveTheCollector(t *testing.T) {
	const cases = 400
	checkPointers := "-gcflags=github.com/cloister-go/cloister/...=-d=checkptr"
	forEachToolchain(t, func(t *testing.T, toolchain string) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/generated")))
		source := generate(rand.New(rand.NewPCG(*seed, 0)), cases)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "cases.go"), []byte(source), 0o600))
		for _, b := range []build{
			{"generated", "linux", "amd64", []string{checkPointers, "-ldflags=-s -w"}},
			{"generated-race", "linux", "amd64", []string{"-race"}},
			{"generated-unoptimised", "linux", "amd64", []string{"-gcflags=-N -l", checkPointers}},
			{"generated-arm64", "linux", "arm64", []string{checkPointers}},
		} {
			t.Run(b.name, func(t *testing.T) {
				cmd := b.command(b.compile(t, toolchain, filepath.Join(dir, "check.go"), filepath.Join(dir, "cases.go")))
				cmd.Env = append(os.Environ(), "GOGC=1", "GODEBUG=clobberfree=1,gccheckmark=1")
				assert.Equal(t, fmt.Sprintln(cases, "closures"), output(t, cmd))
			})
		}
	})
}
