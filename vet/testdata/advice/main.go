// The advice for a closure depends on what it does with its captures.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cloister-go/cloister/threadpool"
)

type C = context.Context

type (
	item    struct{ tags []string }
	catalog struct {
		mu    sync.Mutex
		hits  atomic.Int64
		items []item
		next  *catalog
	}
)

func (c *catalog) all() []item { return c.items }

func (c *catalog) size() int {
	if c == nil {
		return 0
	}
	return len(c.items) + c.next.size()
}

func (c *catalog) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items = nil
}

var kept []string

func reads(c *catalog, words []string, byName map[string]*item, re *regexp.Regexp, mu *sync.Mutex) {
	threadpool.WithBootloader(func(C, int) error { println(c.size(), c.all()[0].tags[0]); return nil }, 0)     // want `only reads`
	threadpool.WithBootloader(func(C, int) error { return fmt.Errorf("%v %v", words, byName[""]) }, 0)         // want `only reads`
	threadpool.WithBootloader(func(C, int) error { re.MatchString(strings.Join(words, "")); return nil }, 0)   // want `only reads`
	threadpool.WithBootloader(func(C, int) error { sort.Strings(slices.Clone(words)); return nil }, 0)         // want `only reads`
	threadpool.WithBootloader(func(C, int) error { mu.Lock(); println(words[0]); mu.Unlock(); return nil }, 0) // want `only reads`
	threadpool.WithBootloader(func(C, int) error {                                                             // want `only reads`
		for _, it := range c.items {
			println(len(it.tags))
			it.tags = nil
		}
		for name, it := range byName {
			println(name, it.tags[0])
		}
		return nil
	}, 0)
}

func writes(c *catalog, words []string, byName map[string]*item, buf *bytes.Buffer) {
	threadpool.WithBootloader(func(C, int) error { words[0] = ""; return nil }, 0)           // want `it writes words \(main.go:\d+\), which transfer.Use would do to a copy; return the new value`
	threadpool.WithBootloader(func(C, int) error { sort.Strings(words); return nil }, 0)     // want `it writes words`
	threadpool.WithBootloader(func(C, int) error { delete(byName, ""); return nil }, 0)      // want `it writes byName`
	threadpool.WithBootloader(func(C, int) error { byName[""].tags = nil; return nil }, 0)   // want `it writes byName`
	threadpool.WithBootloader(func(C, int) error { c.all()[0].tags[0] = ""; return nil }, 0) // want `it writes c`
	threadpool.WithBootloader(func(C, int) error { c.reset(); return nil }, 0)               // want `it writes c`
	threadpool.WithBootloader(func(C, int) error { c.hits.Add(1); return nil }, 0)           // want `it writes c`
	threadpool.WithBootloader(func(C, int) error { buf.WriteString(""); return nil }, 0)     // want `it writes buf`
	threadpool.WithBootloader(func(C, int) error {                                           // want `it writes c`
		for _, it := range c.items {
			clear(it.tags)
		}
		return nil
	}, 0)
}

func unknown(c *catalog, words []string, out io.Writer, buf *bytes.Buffer, visit func([]string)) {
	threadpool.WithBootloader(func(C, int) error { fmt.Fprint(out, words); return nil }, 0) // want `send a copy with transfer.Use, or share`
	threadpool.WithBootloader(func(C, int) error { fmt.Fprint(buf, 1); return nil }, 0)     // want `or share`
	threadpool.WithBootloader(func(C, int) error { visit(words); return nil }, 0)           // want `or share`
	threadpool.WithBootloader(func(C, int) error { c.mu.Lock(); return nil }, 0)            // want `or share`
	threadpool.WithBootloader(func(C, int) error { kept = words; return nil }, 0)           // want `or share` `main.kept`
}

func main() {}
