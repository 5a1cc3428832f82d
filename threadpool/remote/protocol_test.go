package remote

import (
	"context"
	"math/rand/v2"
	"net"
	"testing"

	proto "github.com/asynkron/protoactor-go/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

func length(_ context.Context, v []any) (int, error) { return len(v), nil }

func init() { Register("length", length) }

func validOrder() []byte {
	r := testutil.Must(routeOf(length))
	o := order{id: 1, name: []byte(r.name), shape: r.shape}
	return testutil.Must(panicValues.Append(o.head(nil), []any{1, "two"}, 100))
}

func TestANodeOutlivesWhatAnAuthenticatedPeerSends(t *testing.T) {
	ctx := testutil.Start(t)
	key := make([]byte, minSecret)
	creds := testutil.Must(secretTLS(key))
	p := testutil.Must(threadpool.New(1))
	defer p.Close()
	serving, stop := context.WithCancel(ctx)
	addrs, served := make(chan string, 1), make(chan error)
	go func() {
		served <- Serve(serving, "127.0.0.1:0", p, WithSecret(key), WithOnListen(func(a net.Addr) { addrs <- a.String() }))
	}()
	addr := <-addrs

	// What would crash a plain Proto.Actor server.
	for _, batch := range []*proto.MessageBatch{
		{TypeNames: []string{"no.such.Type"}, Envelopes: []*proto.MessageEnvelope{{}}},
		{TypeNames: []string{"actor.Stop"}, Envelopes: []*proto.MessageEnvelope{{TypeId: 9}}},
		{TypeNames: []string{"google.protobuf.BytesValue"}, Envelopes: []*proto.MessageEnvelope{
			{Target: 9, Sender: 9, SerializerId: 9, MessageData: []byte{10, 5, recOrder, 255, 255, 255, 255}},
		}},
		nil,
	} {
		conn := testutil.Must(grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(credentials.NewTLS(creds)), grpc.WithNoProxy()))
		client := proto.NewRemotingClient(conn)
		_, err := client.ListProcesses(ctx, &proto.ListProcessesRequest{})
		require.Error(t, err)
		stream := testutil.Must(client.Receive(ctx))
		require.NoError(t, stream.Send(&proto.RemoteMessage{MessageType: &proto.RemoteMessage_MessageBatch{MessageBatch: batch}}))
		for err = nil; err == nil; {
			_, err = stream.Recv()
		}
		require.NoError(t, ctx.Err(), "the node hung up")
		require.NoError(t, conn.Close())
	}

	// Records out of turn, and orders with a byte changed.
	r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
	for range 60 {
		l := testutil.Must(link.Dial(ctx, addr, creds))
		l.Send(recHello, number(version), nil)
		l.Send(recOffer, nil, nil)
		err := l.Run(0, func(kind byte, _ []byte) error {
			if kind == recClaim {
				body := validOrder()
				body[r.IntN(len(body))] = byte(r.IntN(256))
				l.Send([]byte{recOrder, byte(r.IntN(16))}[r.IntN(2)], body[:1+r.IntN(len(body))], nil)
				l.Send(recReady, nil, nil) // which no pool sends
			}
			return nil
		})
		require.True(t, link.PeerEnded(err), err)
	}

	l := testutil.Must(link.Dial(ctx, addr, creds))
	l.Send(recHello, number(version+1), nil)
	require.ErrorContains(t, l.Run(0, func(_ byte, body []byte) error {
		o := testutil.Must(parseOutcome(body))
		return o.err()
	}), "same Cloister on both sides")

	client := testutil.Must(Dial(ctx, []string{addr}, WithSecret(key)))
	assert.Equal(t, []int{2}, testutil.Must(threadpool.Map(ctx, client, [][]any{{1, 2}}, length)))
	client.Close()
	stop()
	require.NoError(t, <-served)
}

func FuzzRecords(f *testing.F) {
	f.Add(validOrder())
	failure := newOutcome(1, nil, ErrNodeLost)
	f.Add(append(failure.head(nil), failure.payload...))
	f.Fuzz(func(t *testing.T, body []byte) {
		var o, again order
		if o.parse(body) == nil {
			require.NoError(t, again.parse(append(o.head(nil), o.arg...)))
			require.Equal(t, o.head(nil), again.head(nil))
			require.Equal(t, o.arg, again.arg)
		}
		if o, err := parseOutcome(body); err == nil {
			require.Equal(t, o.kind == returned, o.err() == nil)
		}
	})
}
