package node

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/cloister-go/cloister/internal/transport"
)

const (
	// chunkSize is the most bytes in one gRPC message. Records are laid end to end and cut
	// into chunks, so a message holds many small ones or a part of a large one.
	chunkSize = 128 << 10
	// window is how many bytes may be on their way. Fixing it also spares small exchanges
	// the pings with which gRPC would size it.
	window = 8 << 20
)

var errHungUp = errors.New("the peer closed the connection")

// A stream is either end of the gRPC call.
type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// A link exchanges records with one peer. Its methods belong to one goroutine.
//
// Each side sends an empty message as a heartbeat, and takes any bytes on the socket as a
// sign of life. So a peer behind a slow network is not lost, however long one record takes.
type link struct {
	parser transport.Parser
	next   mem.Buffer // taken from the outbox, and not yet accepted by the writer

	in       chan mem.BufferSlice
	out      chan mem.Buffer
	socket   *socket
	timeout  time.Duration
	beats    *time.Ticker
	reader   atomic.Bool // is waiting for this side, so the peer may be unable to send
	ctx      context.Context
	fail     context.CancelCauseFunc
	finished sync.WaitGroup
}

func newLink(s stream, socket *socket, timeout time.Duration) *link {
	l := &link{in: make(chan mem.BufferSlice), out: make(chan mem.Buffer), socket: socket, timeout: timeout}
	l.beats = time.NewTicker(transport.BeatInterval(timeout))
	l.ctx, l.fail = context.WithCancelCause(context.Background())
	l.finished.Go(func() { l.fail(l.read(s)) })
	l.finished.Go(func() { l.write(s) })
	l.finished.Go(func() { l.fail(l.watch()) })
	return l
}

// close ends the link, without sending what is still queued.
func (l *link) close() {
	l.fail(net.ErrClosed)
	_ = l.socket.Close() // which gRPC may have done
	l.finished.Wait()
	l.beats.Stop()
}

// greeting returns the start of the body of Hello and Ready.
func (l *link) greeting() []byte { return transport.AppendNumber(nil, uint64(l.timeout)) }

// greeted reads the peer's, and beats as often as it expects.
func (l *link) greeted(fields *transport.Fields) {
	l.beats.Reset(transport.BeatInterval(time.Duration(fields.Number())))
}

// exchange waits until it has sent a chunk of out, passed h the records of one that arrived,
// or received a signal. An error ends the link.
func (l *link) exchange(out *transport.Outbox, h transport.Handler, signal <-chan struct{}) error {
	if l.next == nil && !out.Empty() {
		chunk := buffers{}.Get(min(out.Len(), chunkSize))
		out.Read(*chunk)
		l.next = mem.NewBuffer(chunk, buffers{})
	}
	writer := l.out
	if l.next == nil {
		writer = nil
	}
	select {
	case writer <- l.next:
		l.next = nil
	case chunk := <-l.in:
		defer chunk.Free()
		for _, part := range chunk {
			if err := l.parser.Parse(part.ReadOnlyData(), h); err != nil {
				return err
			}
		}
	case <-signal:
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
	return nil
}

func (l *link) read(s stream) error {
	for {
		var chunk mem.BufferSlice
		if err := s.RecvMsg(&chunk); errors.Is(err, io.EOF) {
			return errHungUp
		} else if err != nil {
			return err
		}
		if chunk.Len() == 0 {
			continue
		}
		l.reader.Store(true)
		select {
		case l.in <- chunk:
		case <-l.ctx.Done():
			return nil
		}
		l.reader.Store(false)
	}
}

// write leaves it to read to tell of a failure, after all that arrived before it.
func (l *link) write(s stream) {
	for err := error(nil); err == nil; {
		select {
		case chunk := <-l.out:
			err = s.SendMsg(mem.BufferSlice{chunk})
		case <-l.beats.C:
			err = s.SendMsg(mem.BufferSlice{})
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) watch() error {
	watchdog := transport.Watchdog{Timeout: l.timeout}
	ticker := time.NewTicker(transport.BeatInterval(l.timeout))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := watchdog.Check(l.socket.heard.Swap(false) || l.reader.Load()); err != nil {
				return err
			}
		case <-l.ctx.Done():
			return nil
		}
	}
}

// A socket is a connection that notes when bytes arrive.
type socket struct {
	net.Conn
	heard atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

// chunks is the gRPC codec of messages that are bytes already.
type chunks struct{}

func (chunks) Name() string                           { return "cloister" }
func (chunks) Marshal(v any) (mem.BufferSlice, error) { return v.(mem.BufferSlice), nil }

func (chunks) Unmarshal(data mem.BufferSlice, v any) error {
	data.Ref()
	*v.(*mem.BufferSlice) = data
	return nil
}

// buffers is the mem.BufferPool of outgoing chunks.
type buffers struct{}

func (buffers) Get(size int) *[]byte { return new(transport.Alloc(size)[:size]) }
func (buffers) Put(b *[]byte)        { transport.Free(*b) }
