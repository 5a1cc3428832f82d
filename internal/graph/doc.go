// Package graph copies Go values in depth. It is the engine under package
// transfer, and the only package of the module that uses unsafe.
//
// Each type is compiled once into a plan: a flat list of operations that fill
// a zeroed value from a source (plan.go, compile.go). Types that need more than
// their structure suggests are named in a table (rules.go, library.go) or
// registered at start-up (registry.go).
//
// A transfer runs plans over the value in passes (walker.go, fill.go). The
// first pass assumes that two references name either the same object or
// separate memory, and marks each byte it copies (coverage.go), so it notices
// at once when they do not. Nearly every transfer ends there. Three findings
// call for another pass:
//
//   - references that overlap, which are then merged into blocks (overlap.go);
//   - weak pointers whose targets turned out to travel too (weak.go);
//   - a refusal, whose path is recorded only when it is needed (refusal.go).
//
// The source is only ever read, and every pointer is stored through a typed
// write, so the garbage collector's barriers run.
package graph
