package transfer

import (
	"reflect"

	"github.com/cloister-go/cloister/internal/value/rules"
)

// Error reports a value that cannot cross to another thread or process. Match it
// with [errors.As] and a *Error.
type Error struct {
	// Path leads from the transferred value to the part that was refused, as in
	// Order.Lines[3].Conn.
	Path string
	// Type is the type of that part.
	Type reflect.Type
	// Reason says why it cannot cross.
	Reason string
	// Fix says what to do instead. It is empty when Err is set.
	Fix string
	// Err is the error with which the part's own code declined, if it did.
	Err error
}

func init() { rules.Publish = func(e *rules.Refusal) error { return (*Error)(e) } }

// Error returns the path, the type, the reason and the fix on one line.
func (e *Error) Error() string { return (*rules.Refusal)(e).Error() }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }
