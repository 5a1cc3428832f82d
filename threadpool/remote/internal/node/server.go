package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/pool"
)

// A Server offers a pool to clients.
type Server struct {
	Pool           *pool.Engine
	TLS            *tls.Config
	Timeout, Grace time.Duration
	OnListen       func(net.Addr) // may be nil

	lender   lender
	ctx      context.Context // ends when it is to take no more tasks
	stop     context.CancelCauseFunc
	sessions sync.RWMutex // each holds it for reading
}

var (
	errStopped    = errors.New("the node was stopped")
	errPoolClosed = fmt.Errorf("remote: the pool being served was closed: %w", pool.ErrClosed)
)

// Serve is remote.Serve. It is called once.
func (s *Server) Serve(ctx context.Context, addr string) error {
	s.lender.size = s.Pool.Workers
	s.ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	l, err := listen(context.WithoutCancel(ctx), addr)
	if err != nil {
		return fmt.Errorf("remote: %w", err)
	}
	server := newServer(s.TLS, s.Timeout, s.serve)
	var accepting sync.WaitGroup
	defer accepting.Wait()
	defer server.Stop()
	accepting.Go(func() { s.stop(server.Serve(l)) }) // it retries what can be retried
	if s.OnListen != nil {
		s.OnListen(l.Addr())
	}

	<-s.ctx.Done()
	s.sessions.Lock() // once every session has ended
	defer s.sessions.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(s.ctx)
}

func (s *Server) serve(l *link) {
	if s.sessions.TryRLock() {
		defer s.sessions.RUnlock()
		newSession(s, l).run()
	}
}

// refusal returns why the node takes no tasks now, or nil.
func (s *Server) refusal() error {
	if s.Pool.Closed() {
		s.stop(errPoolClosed)
	}
	if s.ctx.Err() != nil {
		return errStopped
	}
	return s.Pool.Accepting(context.Background())
}
