// Package link carries records between two processes with Proto.Actor's remote
// package: its gRPC service and envelopes, its endpoint writer, and its endpoint
// reader.
//
// Left to itself that package listens and dials as it likes: the far side dials
// back to answer, any peer can message or crash any actor, a failed dial sleeps,
// and stopping races. So its writer and reader are handed streams instead. Each
// [Link] is one authenticated stream, used in both directions, on which a peer can
// reach that link's own process and nothing else.
package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/cloister-go/cloister/internal/pinned"
)

// A hub is the process's one remote.Remote. Starting one replaces gRPC's global
// logger without a lock, so it happens only once. An idle hub has no goroutine and
// no socket.
type hub struct {
	system *actor.ActorSystem
	reader remote.RemotingServer

	opening sync.Mutex // Proto.Actor's endpoint supervisor takes one request at a time
	links   sync.Map   // the address of an open link's peer → *Link
}

var theHub = sync.OnceValues(startHub)

var errNotServed = errors.New("this method is not served")

func refuseUnary(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, errNotServed
}

func startHub() (h *hub, err error) {
	defer func() { // remote.Start panics if it cannot listen
		if r := recover(); r != nil {
			h, err = nil, fmt.Errorf("starting Proto.Actor's remote on loopback: %v", r)
		}
	}()
	h = &hub{system: pinned.NewSystem()}
	readers := make(chan remote.RemotingServer, 1)
	r := remote.NewRemote(h.system, remote.Configure("127.0.0.1", 0,
		remote.WithEndpointWriterBatchSize(1),
		remote.WithEndpointWriterQueueSize(4),
		remote.WithDialOptions(
			grpc.WithStreamInterceptor(h.handToWriter),
			// The writer's own connection is never made, so it has nothing to protect.
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}),
		),
		remote.WithServerOptions(
			grpc.UnaryInterceptor(refuseUnary),
			grpc.StreamInterceptor(func(reader any, _ grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
				select {
				case readers <- reader.(remote.RemotingServer):
				default:
				}
				return errNotServed
			}),
		),
	))
	r.Start()
	defer r.Shutdown(false) // which closes the listener and leaves the rest
	h.system.EventStream.Subscribe(h.noteConnected)
	h.reader, err = fetchReader(h.system.Address(), readers)
	return h, err
}

// fetchReader calls the Remote's own server, which serves nothing, because only an
// interceptor is ever shown its endpoint reader.
func fetchReader(addr string, readers <-chan remote.RemotingServer) (remote.RemotingServer, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	stream, err := remote.NewRemotingClient(conn).Receive(context.Background())
	if err == nil {
		_, err = stream.Recv()
	}
	select {
	case reader := <-readers:
		return reader, nil
	default:
		return nil, fmt.Errorf("reaching Proto.Actor's remote on loopback: %w", err)
	}
}

func (h *hub) link(address string) *Link {
	l, _ := h.links.Load(address)
	return l.(*Link) // a link is known for as long as its endpoint can start
}

// handToWriter gives an endpoint writer the stream of the link that it is for.
func (h *hub) handToWriter(_ context.Context, _ *grpc.StreamDesc, conn *grpc.ClientConn, _ string, _ grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return &writerStream{link: h.link(conn.Target())}, nil
}

func (h *hub) noteConnected(event any) {
	if e, ok := event.(*remote.EndpointConnectedEvent); ok {
		close(h.link(e.Address).connected)
	}
}
