// Package fault runs user code and turns its panics into RemoteExceptions.
package fault

import (
	"fmt"
	"log/slog"
	"runtime"
	"strings"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/supervision"
)

// Run calls fn, and then caught if fn panicked or called runtime.Goexit. After a
// panic Run returns. A Goexit cannot be stopped: it goes on once caught returns.
func Run(fn func(), caught func(*supervision.RemoteException)) {
	returned := false
	defer func() {
		if !returned {
			caught(capture(recover()))
		}
	}()
	fn()
	returned = true
}

func capture(value any) *supervision.RemoteException {
	stack := trace()
	if value == nil {
		return supervision.NewRemoteException(supervision.GoexitClass, "the goroutine exited without returning", stack, nil)
	}
	return supervision.NewRemoteException(fmt.Sprintf("%T", value), describe(value), stack, copyOrNil(value))
}

// trace returns the top of the stack, from the panic or Goexit down. debug.Stack would
// walk all of it, which on a thread that has outlived many a Goexit is long.
func trace() string {
	var pcs [100]uintptr
	var text strings.Builder
	frames := runtime.CallersFrames(pcs[:runtime.Callers(4, pcs[:])]) // past trace, capture and Run's deferred call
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

// A Reporter is told of each panic. The nil Reporter logs to slog.Default.
type Reporter func(*supervision.RemoteException)

// Report passes on ex, which happened in the named place. If the Reporter itself
// fails, both failures are logged.
func (r Reporter) Report(where string, ex *supervision.RemoteException) {
	if r == nil {
		slog.Error("cloister: panic", "in", where, "class", ex.RemoteClass(), "panic", ex.RemoteMessage(), "stack", ex.RemoteStack())
		return
	}
	Run(func() { r(ex) }, func(own *supervision.RemoteException) {
		Reporter(nil).Report(where, ex)
		Reporter(nil).Report("the panic handler of "+where, own)
	})
}
