package process

import (
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/layout"
)

// memory is what a pool shares with one worker process, and can still read when that has
// died. Tasks go through one ring and outcomes through the other. The worker starts no task
// until the outcome of the last is in the ring, so a crash loses no result.
//
// One word, next, decides which tasks start. The worker starts task n only if it can move
// next from n to n+1. The pool takes back all that have not started by moving it past the
// last that it sent, and learns from the old value which those are. The two exclude each
// other, which is what makes a task run at most once.
type memory struct {
	mapping mmap.MMap

	identity *atomic.Uint64 // of the pool's executable; the first word in every version
	umask    *atomic.Uint64 // plus one; zero until the pool's first worker has told its own
	serving  *atomic.Uint64 // not zero once the worker has reached ServeIfWorker
	next     *atomic.Uint64
	retiring *atomic.Uint64 // not zero from before the outcome of the worker's last task
	restart  *atomic.Uint64 // the step that it has reached after a panic

	tasks, outcomes ring
}

// The steps of the restart that follows a panic. The first begins before the task's outcome is in the
// ring, and the worker rings the bell at the others.
const (
	restarted uint64 = iota
	closingLocals
	rebooting
)

const (
	lineSize   = 128 // keeps words out of one another's cache lines
	headerSize = 4 << 10
	ringSize   = 512 << 10
	memorySize = headerSize + 2*ringSize
	// stride is the most that is read or written at once, so that the two sides can work
	// on a large value at the same time.
	stride = ringSize / 8
)

func mapMemory(f *os.File) (*memory, error) {
	mapping, err := mmap.MapRegion(f, memorySize, mmap.RDWR, 0, 0)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return layOut(mapping), nil
}

func layOut(mapping []byte) *memory {
	words := mapping[:headerSize]
	word := func() (w *atomic.Uint64) {
		w, words = layout.AtomicAt(words), words[lineSize:]
		return w
	}
	m := &memory{mapping: mapping, identity: word(), umask: word(), serving: word(), next: word(), retiring: word(), restart: word()}
	m.tasks = ring{mapping[headerSize:][:ringSize], word(), word(), word(), word(), 0}
	m.outcomes = ring{mapping[headerSize+ringSize:][:ringSize], word(), word(), word(), word(), 0}
	return m
}

func (m *memory) close() { _ = m.mapping.Unmap() } // nothing depends on it

// A ring is a stream of bytes from one process to the other.
//
// A side that is about to sleep sets its flag and then looks at the other's counter. The
// other moves its counter and then looks at the flag, and rings the bell, a pipe, if it can
// clear it. So one of them sees what the other did, and no wake-up is lost.
type ring struct {
	data                       []byte
	written, read              *atomic.Uint64 // bytes so far
	readerAsleep, writerAsleep *atomic.Uint64

	readSeen uint64 // the writer's own: a value that read has had, which spares it the reader's cache line
}

// span returns up to n bytes from a position, as far as they lie in one piece. It stays in
// bounds whatever the other side has done to the counters.
func (r *ring) span(position, n uint64) []byte {
	piece := r.data[position%ringSize:]
	return piece[:min(n, stride, uint64(len(piece)))]
}

// unread returns the next bytes to read. They stay in place until consumed.
func (r *ring) unread() []byte {
	read := r.read.Load()
	return r.span(read, r.written.Load()-read)
}

// room returns the next bytes to write.
func (r *ring) room() []byte {
	written := r.written.Load()
	if written-r.readSeen > ringSize-stride {
		r.readSeen = r.read.Load()
	}
	return r.span(written, ringSize-(written-r.readSeen))
}

// consume frees n unread bytes.
func (r *ring) consume(n int, b bell) {
	r.read.Add(uint64(n))
	b.ringIf(r.writerAsleep)
}

// write moves as much of out as fits, and reports whether any did.
func (r *ring) write(out *transport.Outbox, b bell) (moved bool) {
	for !out.Empty() {
		n := out.Read(r.room())
		if n == 0 {
			break
		}
		r.written.Add(uint64(n))
		b.ringIf(r.readerAsleep)
		moved = true
	}
	return moved
}

// A bell is the end of a pipe that wakes the other process.
type bell struct{ *os.File }

var chime = []byte{0}

func (b bell) ring() { _, _ = b.Write(chime) } // a death is noticed in other ways

func (b bell) ringIf(asleep *atomic.Uint64) {
	if asleep.Load() != 0 && asleep.Swap(0) != 0 {
		b.ring()
	}
}
