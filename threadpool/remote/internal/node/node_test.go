package node

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

var (
	creds = testutil.Must(transport.SecretTLS(make([]byte, transport.MinSecret)))
	cfg   = &dispatch.Config{Codec: call.ForNodes, Timeout: time.Minute, Grace: time.Minute}
)

func length(_ context.Context, v []any) (int, error) { return len(v), nil }

func init() {
	if err := call.Register("length", length); err != nil {
		panic(err)
	}
}

func record(kind transport.Kind, number uint64, body ...byte) []byte {
	return append(transport.Header{Kind: kind, Number: number, Size: len(body)}.Append(nil), body...)
}

func task(id uint64) []byte {
	body := testutil.Must(call.ForNodes.Encode(length, &[]any{1, "two"})).(*call.Call).Body.Data
	return record(transport.Task, id, append(transport.AppendContext(context.Background(), nil), body...)...)
}

var (
	aMinute = transport.AppendNumber(nil, uint64(time.Minute))
	hello   = record(transport.Hello, version, aMinute...)
	ready   = record(transport.Ready, version, append(aMinute, 1)...)
)

// start runs a node, and returns its address.
func start(ctx context.Context, t *testing.T) Address {
	p := testutil.Must(threadpool.New(1))
	ctx, stop := context.WithCancel(ctx)
	addrs, served := make(chan string), make(chan error)
	s := &Server{Pool: pool.Unwrap(p), TLS: creds, Timeout: time.Minute, Grace: time.Minute, OnListen: func(a net.Addr) { addrs <- a.String() }}
	go func() { served <- s.Serve(ctx, "127.0.0.1:0") }()
	t.Cleanup(func() {
		stop()
		require.NoError(t, <-served)
		p.Close()
	})
	return Address{Addr: <-addrs}
}

// A handlerFunc is a transport.Handler.
type handlerFunc func(transport.Header, []byte) error

func (handlerFunc) Begin(transport.Header)                         {}
func (f handlerFunc) Handle(h transport.Header, body []byte) error { return f(h, body) }

// converse sends a stream of records, and returns what ends the link: the peer, or handle.
func converse(l *link, stream []byte, handle handlerFunc) (err error) {
	defer l.close()
	l.out <- mem.SliceBuffer(stream)
	for err == nil {
		err = l.exchange(new(transport.Outbox), handle, nil)
	}
	return err
}

func TestANodeHangsUpOnRecordsOutOfTurnAndGoesOn(t *testing.T) {
	ctx := testutil.Start(t)
	addr := start(ctx, t)
	for name, stream := range map[string][]byte{
		"no hello":           record(want, 1),
		"two hellos":         append(hello[:len(hello):len(hello)], hello...),
		"a task unasked":     append(hello[:len(hello):len(hello)], task(1)...),
		"another's worker":   append(hello[:len(hello):len(hello)], record(release, 1)...),
		"a record of nodes'": append(hello[:len(hello):len(hello)], record(grant, 1)...),
		"a vast record":      transport.Header{Size: 1 << 31}.Append(nil),
	} {
		require.Error(t, converse(testutil.Must(dial(ctx, addr, creds, time.Minute)), stream, func(transport.Header, []byte) error { return nil }))
		require.NoError(t, ctx.Err(), name)
	}

	p := pool.Wrap(testutil.Must(Dial(ctx, cfg, creds, []Address{addr}, nil))).(*threadpool.Pool)
	defer p.Close()
	assert.Equal(t, []int{2}, testutil.Must(threadpool.Map(ctx, p, [][]any{{1, 2}}, length)))
}

func TestAClientOfAnotherVersionIsToldBoth(t *testing.T) {
	ctx := testutil.Start(t)
	addr := start(ctx, t)
	err := converse(testutil.Must(dial(ctx, addr, creds, time.Minute)), record(transport.Hello, version+1), func(h transport.Header, body []byte) error {
		if assert.EqualValues(t, version, h.Number); h.Kind == transport.Refuse {
			return call.ForNodes.DecodeRefusal(body)
		}
		return nil
	})
	require.ErrorContains(t, err, "client speaks version 3 of the protocol and the node version 2")

	conn := testutil.Must(grpc.NewClient("passthrough:///"+addr.Addr, grpc.WithTransportCredentials(credentials.NewTLS(creds)), grpc.WithNoProxy()))
	defer func() { _ = conn.Close() }()
	err = conn.Invoke(ctx, "/remote.Remoting/Receive", new(emptypb.Empty), new(emptypb.Empty))
	require.ErrorContains(t, err, "client speaks version 1 of the protocol and the node version 2")
}

func TestANodeOfAnotherVersionIsNamed(t *testing.T) {
	ctx := testutil.Start(t)
	for want, server := range map[string]*grpc.Server{
		"node version 1": grpc.NewServer(grpc.Creds(credentials.NewTLS(creds))),
		"node version 3": newServer(creds, time.Minute, func(l *link) {
			_ = converse(l, record(transport.Ready, version+1), func(transport.Header, []byte) error { return nil })
		}),
	} {
		l := testutil.Must(listen(ctx, "127.0.0.1:0"))
		go func() { _ = server.Serve(l) }()
		_, err := Dial(ctx, cfg, creds, []Address{{Addr: l.Addr().String()}}, nil)
		server.Stop()
		require.ErrorContains(t, err, "client speaks version 2 of the protocol and the "+want)
	}
}

func TestANameGivesANodeForEachRecordOfOneKind(t *testing.T) {
	found, err := Resolve(t.Context(), func(context.Context, string) ([]net.IPAddr, error) {
		return []net.IPAddr{{IP: net.IPv4(127, 0, 0, 1)}, {IP: net.IPv6loopback}, {IP: net.IPv4(127, 0, 0, 2)}}, nil
	}, "nodes.test", "7000")
	require.NoError(t, err)
	assert.Equal(t, []Address{{"127.0.0.1:7000", "nodes.test"}, {"127.0.0.2:7000", "nodes.test"}}, found)
}

// A script is a peer that sends its chunks, whatever it is sent, and hangs up.
type script [][]byte

func (*script) SendMsg(any) error { return nil }

func (s *script) RecvMsg(v any) error {
	if len(*s) == 0 {
		return io.EOF
	}
	*v.(*mem.BufferSlice), *s = mem.BufferSlice{mem.SliceBuffer((*s)[0])}, (*s)[1:]
	return nil
}

func scripted(chunks ...[]byte) *link {
	conn, _ := net.Pipe()
	return newLink((*script)(&chunks), &socket{Conn: conn}, time.Minute)
}

// FuzzSession checks that whatever a client sends, the node gets all of its workers back.
func FuzzSession(f *testing.F) {
	f.Add(append(task(1), task(2)...), append(record(recall, 0), record(transport.Cancel, 1)...))
	f.Add(record(release, 1), append(record(want, 9), task(1)...))
	p := testutil.Must(threadpool.New(2, threadpool.WithoutPinning()))
	f.Cleanup(p.Close)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := &Server{Pool: pool.Unwrap(p), Grace: time.Minute, ctx: t.Context(), lender: lender{size: p.Workers}}
		l := scripted(hello, record(want, 1), first, second)
		s.serve(l)
		l.close()
		testutil.Until(t, "no worker is lent", func() bool {
			s.lender.mu.Lock()
			defer s.lender.mu.Unlock()
			return s.lender.lent == 0 && len(s.lender.waiting) == 0
		})
	})
}

// FuzzClient checks that whatever a node sends, a task gets an outcome and the pool stops.
func FuzzClient(f *testing.F) {
	f.Add(record(transport.Returned, 1, 1, 2, 0, 0, 0, 0, 0, 0, 0), record(yield, 0))
	f.Add(record(transport.Declined, 1, 0), append(record(capacity, 3), record(transport.Refuse, version, 6, 0)...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		e := pool.New(cfg.Pool, &backend{stop: func() {}}, cfg.Codec)
		sent := testutil.Must(pool.Submit(t.Context(), e, length, nil, true, pool.TaskOptions{}))
		e.Join(func(s *pool.Slot) pool.Worker {
			return dispatch.Start(cfg, s, func(ctx context.Context, f *dispatch.Flight) (dispatch.Conn, error) {
				c := &client{link: scripted(ready, record(grant, 1), first, second), flight: f}
				context.AfterFunc(c.ctx, e.Cancel)
				if err := c.greet(ctx); err != nil {
					c.close()
					return nil, err
				}
				return c, nil
			})
		})
		require.NoError(t, e.AwaitStop(t.Context()))
		require.True(t, sent.Ready())
	})
}
