package wire

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/standin"
	"github.com/cloister-go/cloister/internal/value/walk"
)

var sentinels sentinelTable

// A sentinelTable holds the errors that cross by name.
type sentinelTable struct {
	mu     sync.RWMutex
	byName map[string]error
	names  map[error]string
	types  map[reflect.Type]bool
	all    []error // only ever appended to
}

// RegisterSentinel makes err arrive as the error that the other process has
// registered under the same name. An error with several names is sent under the
// first, and received under any.
func RegisterSentinel(name string, err error) error {
	if name == "" || err == nil || !isComparable(err) {
		return fmt.Errorf("transfer: cannot register a %T as the sentinel %q; pass a name, and a non-nil error that == can compare", err, name)
	}
	s := &sentinels
	s.mu.Lock()
	defer s.mu.Unlock()
	if taken, ok := s.byName[name]; ok && !identical(taken, err) {
		return fmt.Errorf("transfer: the sentinel name %q already belongs to another error; choose another name", name)
	}
	walk.Put(&s.byName, name, err)
	if _, ok := s.names[err]; !ok {
		walk.Put(&s.names, err, name)
		walk.Put(&s.types, reflect.TypeOf(err), true)
		s.all = append(s.all, err)
	}
	return nil
}

func identical(a, b any) bool { return a == b }

func isComparable(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer || v.Comparable()
}

// nameOf returns the name of err, or "" if it is not a sentinel.
func (s *sentinelTable) nameOf(err error) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.types[reflect.TypeOf(err)] || !isComparable(err) {
		return ""
	}
	return s.names[err]
}

func (s *sentinelTable) named(name []byte) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[string(name)]
}

func (s *sentinelTable) list() []error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.all
}

// isSentinel reports whether err can arrive as the receiver's own.
func (f *Format) isSentinel(err error) bool {
	return sentinels.nameOf(err) != "" || f.SameProgram && len(f.variablesOf(plans.Of(reflect.TypeOf(err)), layout.WordsOf(err).Data)) > 0
}

// causesOf returns what a stand-in for err has to match.
func causesOf(err error) []error { return standin.Causes(err, sentinels.list()) }

// sentinelsUnder returns the sentinels in the chain of err, however long it is.
func (f *Format) sentinelsUnder(err error) (found []error) {
	seen := map[layout.Interface]bool{}
	for stack := []error{err}; len(stack) > 0 && len(seen) < maxErrorWeight; {
		next := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[layout.WordsOf(next)] {
			continue
		}
		seen[layout.WordsOf(next)] = true
		if f.isSentinel(next) {
			found = append(found, next)
		}
		stack = append(stack, causesOf(next)...)
	}
	return found
}
