package rules

import "strings"

// Unchanging reports whether a closure may capture a pointer to the named type without
// transfer.Use, although the pointer is not a handle: no code can tell its target from the copy.
func Unchanging(pkgPath, name string) bool {
	name, _, _ = strings.Cut(name, "[")
	return pkgPath == "github.com/cloister-go/cloister/actor" && name == "Reply"
}
