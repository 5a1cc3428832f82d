// Cloistervet finds isolation mistakes in programs that use Cloister: functions
// that capture what can change, writes that are lost in a copy, writes to package
// variables and context values, and values that cannot be sent to another thread.
//
// Usage:
//
//	cloistervet [-fix] [-json] packages
//	go vet -vettool="$(command -v cloistervet)" packages
//
// Run alone, it exits with status 3 if it reports anything, and 1 if the packages
// do not load. See docs/cloistervet.md in the repository.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/cloister-go/cloister/vet"
)

func main() { singlechecker.Main(vet.Analyzer) }
