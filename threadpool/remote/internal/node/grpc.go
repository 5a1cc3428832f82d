package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// This file opens links. It turns off every timer of gRPC's and TCP's that could end one, so
// that only the pool's timeout does.

const (
	serviceName = "cloister.Node"
	streamName  = "Exchange"
	// releasedVersion is the version before this service, which had Proto.Actor's.
	releasedVersion = 1
	// minHandshakeTimeout is the least time that a client has to authenticate.
	minHandshakeTimeout = 10 * time.Second
)

var streamDesc = grpc.StreamDesc{StreamName: streamName, ServerStreams: true, ClientStreams: true}

// An Address says where a node is.
type Address struct {
	Addr string // to dial: a TCP host and port
	Name string // that its certificate must have; empty for the host of Addr
}

// dial opens a link. ctx bounds the opening only.
func dial(ctx context.Context, to Address, creds *tls.Config, timeout time.Duration) (*link, error) {
	raw, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw}
	host, _, _ := net.SplitHostPort(to.Addr)
	host, _, _ = strings.Cut(host, "%") // a zone is no part of a name
	creds = creds.Clone()
	creds.ServerName = cmp.Or(creds.ServerName, to.Name, host, "localhost")

	var used atomic.Bool
	conn, err := grpc.NewClient("passthrough:///node",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errHungUp
			}
			return s, nil
		}),
		grpc.WithTransportCredentials(credentials.NewTLS(creds)), grpc.WithDisableRetry(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: timeout}),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	life, cancel := context.WithCancel(context.Background())
	hangUp := func() {
		cancel()
		_, _ = s.Close(), conn.Close() // either may be closed already
	}
	keep := context.AfterFunc(ctx, cancel)
	call, err := conn.NewStream(life, &streamDesc, "/"+serviceName+"/"+streamName, grpc.ForceCodecV2(chunks{}), grpc.MaxCallRecvMsgSize(chunkSize))
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		hangUp()
		return nil, err
	}
	l := newLink(call, s, timeout)
	context.AfterFunc(l.ctx, hangUp)
	return l, nil
}

// explain gives the meaning of an error that ended a link before Ready.
func explain(err error) error {
	if status.Code(err) == codes.Unimplemented {
		return versionError(version, releasedVersion)
	}
	return err
}

// newServer returns a server that calls serve with each link that a client opens.
func newServer(creds *tls.Config, timeout time.Duration, serve func(*link)) *grpc.Server {
	patience := max(timeout, minHandshakeTimeout)
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(creds)), grpc.ConnectionTimeout(patience), grpc.MaxConcurrentStreams(1),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: math.MaxInt64, MaxConnectionIdle: patience}),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.ForceServerCodecV2(chunks{}), grpc.MaxRecvMsgSize(chunkSize), grpc.WaitForHandlers(true),
		grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
			return status.Error(codes.Unimplemented, versionError(releasedVersion, version).Error())
		}))
	desc := streamDesc
	desc.Handler = func(_ any, call grpc.ServerStream) error {
		client, _ := peer.FromContext(call.Context())
		l := newLink(call, client.LocalAddr.(socketAddr).socket, timeout)
		defer l.close()
		serve(l)
		return nil
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Streams: []grpc.StreamDesc{desc}}, nil)
	return server
}

// A listener accepts sockets.
type listener struct{ net.Listener }

func listen(ctx context.Context, addr string) (listener, error) {
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", addr)
	return listener{l}, err
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

// A socketAddr leads back to its socket. A connection's addresses are all that gRPC shows
// of it to a handler.
type socketAddr struct {
	net.Addr
	socket *socket
}

func (s *socket) LocalAddr() net.Addr { return socketAddr{s.Conn.LocalAddr(), s} }
