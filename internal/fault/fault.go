// Package fault runs user code, and prepares its outcomes and panics for the other side.
package fault

import (
	"fmt"
	"log/slog"
	"runtime"
	"strings"

	"github.com/cloister-go/cloister/internal/resolver"
	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// Run calls fn, and then caught if fn panicked or called runtime.Goexit. After a
// panic Run returns. A Goexit cannot be stopped: it goes on once caught returns.
func Run(fn func(), caught func(*supervision.RemoteException)) {
	returned := false
	defer func() {
		if !returned {
			caught(Capture(recover()))
		}
	}()
	fn()
	returned = true
}

// Capture describes the panic whose value a deferred function has recovered, or for nil
// the Goexit that it runs in. That function calls it directly.
func Capture(value any) *supervision.RemoteException {
	stack := trace()
	if value == nil {
		return supervision.NewRemoteException(supervision.GoexitClass, "the goroutine exited without returning", stack, nil)
	}
	return supervision.NewRemoteException(fmt.Sprintf("%T", value), describe(value), stack, copyOrNil(value))
}

// trace returns the top of the stack, from the panic or Goexit down.
func trace() string {
	var pcs [100]uintptr
	var text strings.Builder
	frames := runtime.CallersFrames(pcs[:runtime.Callers(4, pcs[:])]) // past trace, Capture and the deferred call
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}

func copyOrNil(value any) any {
	defer func() { _ = recover() }() // a type's own copy method can panic too
	dup, _, err := deepcopy.For[any]().Copy(value)
	if err != nil {
		return nil
	}
	return dup
}

// Export copies an outcome for the other side. A value that cannot be copied becomes an
// error.
func Export[T any](c deepcopy.Copier[T], v T, err error) (T, error) {
	var zero T
	if err != nil {
		return zero, ExportError(err)
	}
	dup, receipt, err := c.Copy(v)
	if err != nil {
		return zero, fmt.Errorf("%w (in the result)", err)
	}
	if receipt != nil {
		resolver.Carry(receipt, nil) // anybody may await the result
	}
	return dup, nil
}

// ExportError copies err for the other side.
func ExportError(err error) error {
	dup, _, refusal := deepcopy.For[error]().Copy(err)
	if refusal != nil {
		return fmt.Errorf("%s (only the text of this error could cross: %w)", err.Error(), refusal)
	}
	return dup
}

// A Reporter is told of each panic. The nil Reporter logs to slog.Default.
type Reporter func(*supervision.RemoteException)

// Report passes on ex, which happened in the named place. If the Reporter itself
// fails, both failures are logged.
func (r Reporter) Report(where string, ex *supervision.RemoteException) {
	if r == nil {
		attrs := []any{"in", where}
		if ex.MessageType() != "" {
			attrs = append(attrs, "message_type", ex.MessageType())
		}
		slog.Error("cloister: panic", append(attrs, "class", ex.RemoteClass(), "panic", ex.RemoteMessage(), "stack", ex.RemoteStack())...)
		return
	}
	Run(func() { r(ex) }, func(own *supervision.RemoteException) {
		Reporter(nil).Report(where, ex)
		Reporter(nil).Report("the panic handler of "+where, own)
	})
}
