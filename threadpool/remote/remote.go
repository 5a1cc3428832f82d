// Package remote makes pools whose workers are other processes or other machines.
//
// A thread shares package variables with the whole program, and takes the program
// with it if it overflows its stack or crashes in C. A process does neither.
// [Processes] starts the running binary again as worker processes. [Serve] offers a
// pool to the network, and [Dial] makes one pool of several such nodes.
//
// Each returns an ordinary *threadpool.Pool, on which Submit, Map and Stream work
// unchanged. Only functions given to [Register] can run on it, and values are
// encoded rather than copied, so handles, shared and moved values and functions are
// refused. Context values do not travel, but deadlines, cancellation and the
// OpenTelemetry trace context do.
//
// A task runs at most once, unless [WithRetries] says otherwise. Every connection
// is encrypted and authenticated in both directions.
//
// Proto.Actor's remote package, which carries the messages, silences gRPC's global
// logger when the first of these pools starts.
package remote

import (
	"errors"

	"github.com/cloister-go/cloister/internal/value/wire"
)

// MaxMessageSize is the most bytes that one encoded argument or result can have.
const MaxMessageSize = 512 << 20

var (
	// ErrNotRegistered is the error of a task that is not registered here, or is
	// missing or has other types where it was to run.
	ErrNotRegistered = errors.New("remote: the task is not registered")
	// ErrTooLarge refuses a value that would be longer than [MaxMessageSize].
	ErrTooLarge = wire.ErrTooLarge
	// ErrNodeLost is the outcome of a task whose node died, froze or was cut off
	// after the task was sent. It may have run, wholly or in part.
	ErrNodeLost = errors.New("remote: the node was lost while it had the task")
	// ErrNoWorkers refuses and fails tasks while no worker or node can be reached.
	ErrNoWorkers = errors.New("remote: no worker can be reached")
)
