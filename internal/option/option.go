// Package option applies functional options.
package option

import (
	"fmt"
	"slices"
	"strings"
)

// Apply calls each option that is not nil on c, until one fails.
func Apply[C any, O ~func(*C) error](c *C, opts []O) error {
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(c); err != nil {
			return err
		}
	}
	return nil
}

// A Use is one of several functions that share an option type, such as "actor.Spawn".
// A config embeds the one that it is for.
type Use string

func (u Use) use() Use { return u }

// Only returns the named option set, which is an error for all but the given uses.
func Only[C interface{ use() Use }](name string, set func(C) error, uses ...Use) func(C) error {
	return func(c C) error {
		if !slices.Contains(uses, c.use()) {
			pkg, fn, _ := strings.Cut(string(c.use()), ".")
			return fmt.Errorf("%s: %s does not apply to %s; leave it out", pkg, name, fn)
		}
		return set(c)
	}
}
