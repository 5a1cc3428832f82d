// Package deepcopy copies Go values in depth. It is the engine under package
// transfer.
//
// Each type is compiled once, by the decisions of package rules, into a plan: a
// flat list of operations that fill a zeroed value from a source (plan.go,
// compile.go). A transfer runs plans over the value (fill.go), in as many passes
// as package walk asks for (walker.go). That is nearly always one, in which
// small objects are allocated together (tree.go).
//
// Strings are in strings.go, errors in errors.go and standins.go, and locks and
// libraries' private fields in kept.go.
//
// The source is only ever read, and every pointer is stored through a typed
// write, so the garbage collector's barriers run.
package deepcopy
