package rules

import (
	"fmt"
	"reflect"
	"strings"
)

// A Refusal reports a value that cannot cross. It has the fields of
// transfer.Error, which is what users are given: see [Publish].
type Refusal struct {
	Path   string
	Type   reflect.Type
	Reason string
	Fix    string
	Err    error
}

// Error returns the path, the type, the reason and the fix on one line.
func (e *Refusal) Error() string {
	text := fmt.Sprintf("transfer: cannot send %s (type %v): %s", e.Path, e.Type, e.Reason)
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// Unwrap returns e.Err.
func (e *Refusal) Unwrap() error { return e.Err }

// Publish turns a Refusal into the error that callers see. Package transfer
// declares that type, but imports the copier, so it sets Publish as it starts.
// A program that does not link it has no way to tell the two types apart.
var Publish = func(e *Refusal) error { return e }

// A Boundary is what a value has to cross.
type Boundary uint8

// The boundaries.
const (
	Threads Boundary = iota
	Processes
)

// A Reason says why a value cannot cross, and what its sender can do.
type Reason struct {
	Why string
	// Instead is advice that holds at any boundary.
	Instead string
	// Ways are the remedies that work only between threads.
	Ways Ways
	// OfWhole says that the advice is about the value that holds the part, and so
	// stands even if the part is private.
	OfWhole bool
}

// Ways is a set of the remedies that package transfer offers.
type Ways uint8

// The remedies, in the order in which advice lists them.
const (
	ByChannel Ways = 1 << iota
	ByCopyMethod
	ByShare
	ByShareWhenComplete
	ByShareType
	ByMove
)

var remedies = [...]string{
	"use a transfer.Channel",
	"give the type that holds it a TransferCopy method",
	"wrap it with transfer.Share",
	"wrap it with transfer.Share once it is complete",
	"call transfer.ShareType for its type",
	"hand it over with transfer.Move",
}

// Fix returns the advice that can be followed at the given boundary.
func (r *Reason) Fix(at Boundary) string {
	var options []string
	if r.Instead != "" {
		options = append(options, r.Instead)
	}
	for i, remedy := range remedies {
		if at == Threads && r.Ways&(1<<i) != 0 {
			options = append(options, remedy)
		}
	}
	switch last := len(options) - 1; last {
	case -1:
		return "keep it on this side, and make another on the other side"
	case 0:
		return options[0]
	default:
		return strings.Join(options[:last], ", ") + ", or " + options[last]
	}
}

// PrivateFix returns the advice for a part that lies in the private fields of a
// library's type, where the sender can neither remove nor wrap it.
func PrivateFix(owner string, at Boundary) string {
	whole := Reason{Instead: "send the data that the other side needs from it", Ways: ByShare | ByMove}
	return "this part is private to " + owner + ", so treat that value as a whole: " + whole.Fix(at)
}
