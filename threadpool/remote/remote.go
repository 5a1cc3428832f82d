// Package remote makes pools whose workers are other processes or other machines.
//
// A thread shares package variables with the whole program, and takes the program with it
// if it overflows its stack or crashes in C. A process does neither. [Processes] starts the
// running binary again as worker processes. [Serve] offers a pool to the network, and [Dial]
// makes one pool of several such nodes.
//
// Each returns an ordinary *threadpool.Pool, on which Submit, Map and Stream work unchanged.
// Values are encoded rather than copied, so handles and shared and moved values are refused.
// Context values do not travel, but deadlines, cancellation and the OpenTelemetry trace
// context do.
//
// A worker process runs any function, and closures as a thread would. A node runs only the
// functions given to [Register], over connections that are encrypted and authenticated in
// both directions.
//
// A task runs at most once, unless [WithRetries] says otherwise.
package remote

import (
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
	"github.com/cloister-go/cloister/threadpool/remote/internal/node"
)

// MaxMessageSize is the most bytes that one encoded argument or result can have: 512 MiB.
const MaxMessageSize = transport.MaxValueSize

var (
	// ErrNotRegistered is the error of a task for a node that is not registered here, or is
	// missing or has other types there.
	ErrNotRegistered = call.ErrNotRegistered
	// ErrTooLarge refuses a value that would be longer than [MaxMessageSize].
	ErrTooLarge = wire.ErrTooLarge
	// ErrNodeLost is the outcome of a task whose node died, froze or was cut off after the
	// task was sent. It may have run, wholly or in part.
	ErrNodeLost = node.ErrLost
	// ErrNoWorkers refuses and fails tasks while no worker or node can be reached.
	ErrNoWorkers = dispatch.ErrNoWorkers
)
