package link

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const (
	// window is how many bytes may be on their way. Fixing it also spares small
	// exchanges the pings with which gRPC would size it.
	window = 8 << 20
	// handshakeTimeout bounds a connection that has not authenticated yet.
	handshakeTimeout = 10 * time.Second
)

// Dial opens a link to addr. ctx bounds the opening only.
func Dial(ctx context.Context, addr string, creds *tls.Config) (*Link, error) {
	h, err := theHub()
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(credentials.NewTLS(creds)),
		grpc.WithNoProxy(), grpc.WithDisableRetry(), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancelCause(context.Background())
	context.AfterFunc(life, func() { _ = conn.Close() })
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()

	s, err := remote.NewRemotingClient(conn).Receive(life)
	if err != nil {
		cancel(err)
		return nil, context.Cause(life)
	}
	return newLink(life, cancel, h, s), nil
}

// A Listener accepts links.
type Listener struct {
	Addr   net.Addr
	server *grpc.Server
	active sync.WaitGroup
}

// Listen calls accept, on a goroutine of its own, with each link that a peer opens
// to addr.
func Listen(addr string, creds *tls.Config, accept func(*Link)) (*Listener, error) {
	h, err := theHub()
	if err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	l := &Listener{Addr: socket.Addr(), server: grpc.NewServer(
		grpc.Creds(credentials.NewTLS(creds)), grpc.ConnectionTimeout(handshakeTimeout), grpc.MaxConcurrentStreams(1),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window), grpc.WaitForHandlers(true),
	)}
	remote.RegisterRemotingServer(l.server, &service{accept: func(s remote.Remoting_ReceiveServer) {
		life, cancel := context.WithCancelCause(context.Background())
		link := newLink(life, cancel, h, s)
		l.active.Go(func() { accept(link) })
		select { // returning is what ends the stream
		case <-life.Done():
		case <-s.Context().Done():
		}
	}})
	l.active.Go(func() { _ = l.server.Serve(socket) }) // it retries what can be retried
	return l, nil
}

// Close ends the links, and waits for the calls of accept.
func (l *Listener) Close() {
	l.server.Stop()
	l.active.Wait()
}

type service struct {
	remote.UnimplementedRemotingServer
	accept func(remote.Remoting_ReceiveServer)
}

func (s *service) Receive(stream remote.Remoting_ReceiveServer) error {
	s.accept(stream)
	return nil
}
