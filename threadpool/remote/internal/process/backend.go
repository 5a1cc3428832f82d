// Package process is the backend of a pool whose workers are child processes, and the
// inside of such a worker.
//
// A worker is the same executable. It inherits shared memory, which carries tasks and
// outcomes (memory.go), and three pipes: a bell each way, to wake a side that has gone to
// sleep, and one for what must reach the worker while it is running a task. Nothing listens
// anywhere, so there is nothing to authenticate.
//
// The pool's side is child.go, which starts and ends the process, and conn.go, which talks
// to it. The worker's side is worker.go.
package process

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// The records that only processes use.
const (
	bye  = transport.FirstOwnKind + iota // pool, in the ring: close your locals, and exit
	ping                                 // pool, in the control pipe: ring the bell
)

// A Backend is the pool.Backend of worker processes. It starts every one of them from what
// the program was like when the Backend was made.
type Backend struct {
	cfg    *dispatch.Config
	boot   []byte // an encoded call; empty if there is no bootloader
	limits MemoryLimits
	crash  func(Exit) error

	identity  uint64
	args, env []string
	stderr    *os.File
	origin    origin
	umask     atomic.Uint64 // as in memory
	idle      atomic.Int32  // workers that are waiting for a task
}

// New returns a Backend, which must be closed. Each worker first runs the call boot, unless
// that is empty. crash makes the public form of an Exit.
func New(cfg *dispatch.Config, boot []byte, limits MemoryLimits, crash func(Exit) error) (*Backend, error) {
	if !servesIfWorker.Load() {
		return nil, errors.New("remote: ServeIfWorker has not been called; make remote.ServeIfWorker() the first line of main, or of TestMain")
	}
	b := &Backend{cfg: cfg, boot: boot, limits: limits, crash: crash, identity: image.Identity(), args: slices.Clone(os.Args), env: os.Environ(), stderr: os.Stderr}
	if err := b.origin.open(); err != nil {
		return nil, startError(err)
	}
	return b, nil
}

// Reserve implements pool.Backend. A process takes no thread here.
func (*Backend) Reserve(int) error { return nil }

// Start implements pool.Backend.
func (b *Backend) Start(slot *pool.Slot) pool.Worker { return dispatch.Start(b.cfg, slot, b.connect) }

// Close releases what the Backend holds, once its workers have exited.
func (b *Backend) Close() { b.origin.close() }
