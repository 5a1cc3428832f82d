// Package vet defines an Analyzer that finds isolation mistakes in programs
// that use Cloister. Command cloistervet runs it.
//
// Wherever code or data is handed to another thread, it reports:
//
//   - a function or method value that captures what can change, without
//     transfer.Use or transfer.Trust;
//   - a write to a captured variable that transfer.Use has copied, if the sender
//     reads the original afterwards;
//   - code that writes a package variable, or a map or slice taken from a context,
//     with no lock held, by itself or through the functions that it calls, in any
//     package;
//   - an argument, message or result that package transfer will refuse.
//
// When it is in doubt it says nothing. docs/cloistervet.md in the repository
// lists what it sees and what it does not.
package vet

import (
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/buildssa"
	"golang.org/x/tools/go/analysis/passes/inspect"

	"github.com/cloister-go/cloister/vet/internal/effects"
	"github.com/cloister-go/cloister/vet/internal/flow"
)

// Analyzer reports isolation mistakes. Each diagnostic has the category
// "capture", "lostwrite", "write" or "transfer".
var Analyzer = &analysis.Analyzer{
	Name: "cloistervet",
	Doc: `find isolation mistakes in programs that use Cloister

Wherever code or data is handed to another thread, it reports functions that
capture what can change, writes to copies that the sender expects to see, writes
to package variables and context values with no lock held, and values that cannot
be transferred.`,
	Requires:  []*analysis.Analyzer{buildssa.Analyzer, inspect.Analyzer},
	FactTypes: []analysis.Fact{new(effects.Summary), new(packageFact)},
	Run:       run,
}

func run(pass *analysis.Pass) (any, error) {
	pkg := flow.NewPackage(pass.ResultOf[buildssa.Analyzer].(*buildssa.SSA))
	s := newSurvey(pass, pkg)
	if s.isOpaque() {
		return nil, nil
	}
	found := effects.Analyze(pass, pkg, effects.Config{Quiet: s.isQuiet, Shared: s.isShared, Driven: drivenMethods})
	c := newChecker(s, found)
	for _, call := range s.handoffs {
		c.check(call)
	}
	return nil, nil
}
