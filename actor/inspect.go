package actor

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A Placement is where an actor runs.
type Placement string

// The placements.
const (
	OwnThread Placement = "own thread"
	InGroup   Placement = "group"
	Unpinned  Placement = "unpinned"
)

// Info describes an actor and its descendants at about one moment.
type Info struct {
	Actor     string // as Ref.String gives it
	Type      string // the name of its constructor
	Placement Placement
	State     string // "starting", "running", "restarting", "stopping" or "stopped"
	Mailbox   int    // the messages that wait
	Restarts  int
	Handling  string // the type of the message that it is handling, or ""
	Children  []Info // oldest first
}

// Inspect describes the actor and its descendants. It sends no message, so it also works on an
// actor that is stuck.
func (r *Ref[M, R]) Inspect() Info {
	if !r.valid() {
		return Info{Actor: r.String()}
	}
	return r.process.inspect()
}

func (n *node) inspect() Info {
	info := Info{
		Actor: n.String(), Type: n.cfg.kind.name, Placement: n.placement(), State: "running",
		Mailbox: n.typed().Len(), Handling: typeName(n.peekHandling()),
	}
	var children []*node
	n.mu.Lock()
	for child := n.youngest; child != nil; child = child.older {
		children = append(children, child)
	}
	restarting := n.vacant
	if n.rare != nil {
		info.Restarts = n.rare.restarted
	}
	n.mu.Unlock()
	switch {
	case n.done.Ready():
		info.State, info.Mailbox = "stopped", 0
	case n.typed().closed():
		info.State = "stopping"
	case restarting:
		info.State = "restarting"
	case !n.born.Load():
		info.State = "starting"
	}
	for _, child := range slices.Backward(children) {
		info.Children = append(info.Children, child.inspect())
	}
	return info
}

func (n *node) placement() Placement {
	switch {
	case n.cfg.unpinned:
		return Unpinned
	case n.host != nil:
		return InGroup
	}
	return OwnThread
}

// peekHandling reads, from outside the turn, a word that the turn writes without a lock, which
// would cost every message a fifth. The Go memory model has such a read return a value that was
// written, and each of those is valid for ever.
//
//go:norace
//go:noinline
func (n *node) peekHandling() unsafe.Pointer { return n.handling }

// tagOf returns the type of *msg, or of the value in it if that is an interface, in one word.
func tagOf[M any](msg *M) unsafe.Pointer {
	t := reflect.TypeFor[M]()
	if unsafe.Sizeof(*msg) == unsafe.Sizeof(t) && t.Kind() == reflect.Interface {
		if held := reflect.TypeOf(*msg); held != nil {
			t = held
		}
	}
	return layout.Tag(t)
}

// typeName returns the name of the type that tagOf returned, or "" for nil.
func typeName(tag unsafe.Pointer) string {
	if tag == nil {
		return ""
	}
	words := layout.WordsOf(reflect.TypeFor[int]())
	words.Data = tag
	return words.Value().(reflect.Type).String()
}

// String returns the tree, with a line for each actor.
func (i Info) String() string {
	var text strings.Builder
	i.print(&text, "")
	return strings.TrimSuffix(text.String(), "\n")
}

func (i Info) print(text *strings.Builder, indent string) {
	fmt.Fprintf(text, "%s%s: %s, %s, mailbox %d, restarts %d", indent, i.Actor, i.State, i.Placement, i.Mailbox, i.Restarts)
	if i.Handling != "" {
		fmt.Fprintf(text, ", handling %s", i.Handling)
	}
	text.WriteByte('\n')
	for _, child := range i.Children {
		child.print(text, indent+"  ")
	}
}
