// Program is real code with many closures in it, and reports their layouts.
//
// For each number on standard input, the place of a closure's code, it prints the
// place of the closure's type and the nanoseconds that finding it took. Places are
// relative to main.main. With an argument it writes a CPU profile there instead.
package main

import (
	"bufio"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"net/http"
	"os"
	"reflect"
	"runtime/pprof"
	"strconv"
	"testing"
	"text/template"
	"time"

	_ "embed"

	"github.com/cloister-go/cloister/internal/value/closure"
)

// linked keeps code in the program. Looking up a method by name, as templates do,
// keeps every exported method of these too.
var linked = []any{http.ListenAndServeTLS, http.Get, testing.Main, (*template.Template).Execute, awkward}

func main() {
	if len(os.Args) > 1 {
		profile(os.Args[1])
		fmt.Fprint(io.Discard, linked...)
		return
	}
	base := reflect.ValueOf(main).Pointer()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		offset := must(strconv.Atoi(lines.Text()))
		start := time.Now()
		layout := must(closure.Layout(base + uintptr(offset)))
		fmt.Println(int(reflect.ValueOf(layout).Pointer()-base), time.Since(start).Nanoseconds())
	}
}

//go:embed awkward.go
var source string

func profile(path string) {
	if err := pprof.StartCPUProfile(must(os.Create(path))); err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		files := token.NewFileSet()
		file := must(parser.ParseFile(files, "awkward.go", must(format.Source([]byte(source))), 0))
		must(new(types.Config).Check("main", files, []*ast.File{file}, nil))
		for i := range 1000 {
			awkward(i, 1, "s", nil)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
