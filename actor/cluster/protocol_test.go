package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
)

type parcel struct {
	Ref   *actor.Ref[parcel, parcel]
	Reply *actor.Reply[int]
	Any   any
}

func newEcho(context.Context, string) (actor.Actor[parcel, parcel], error) {
	return actor.Func[parcel, parcel](func(_ context.Context, p parcel) (parcel, error) { return p, nil }), nil
}

var echoes = NewKind("echo", newEcho, actor.WithoutPinning())

// solitary is the provider of a cluster with one member.
type solitary struct{ protocluster.ClusterProvider }

func (solitary) Shutdown(bool) error { return nil }

func (solitary) StartMember(c *protocluster.Cluster) error {
	host, port := protoHostPort(c.ActorSystem)
	c.MemberList.UpdateClusterTopology(protocluster.Members{{Id: "only", Host: host, Port: int32(port)}})
	return nil
}

func joinAlone(t testing.TB) *Member {
	m := testutil.Must(Join(context.Background(), Config{Name: "test", Provider: solitary{}, Secret: make([]byte, 32), Kinds: []AnyKind{echoes}}))
	t.Cleanup(func() { assert.NoError(t, m.Leave(context.Background())) })
	return m
}

func record(kind transport.Kind, number uint64, body ...byte) []byte {
	return append(transport.Header{Kind: kind, Number: number, Size: len(body)}.Append(nil), body...)
}

// messageRecords opens channel 1 to an actor, and sends it a value.
func messageRecords(m *Member, to actorID, kind transport.Kind, value parcel) []byte {
	head := transport.AppendContext(context.Background(), []byte{7})
	return slices.Concat(
		record(recOpen, 1, transport.AppendString(to.append(nil), fingerprint(echoes.kind.refType))...),
		record(kind, 1, testutil.Must((&exporter{member: m}).encode(head, &value))...))
}

// hear gives m input as if from a peer, and returns the bytes sent back at once and why the session ended.
func hear(m *Member, input []byte) (sent []byte, err error) {
	s := newSession(m, &peer{address: "peer"}, func() {})
	defer s.close(io.EOF)
	err = guard(func() error { return s.read(bytes.NewReader(input)) })
	s.mu.Lock()
	defer s.mu.Unlock()
	sent = make([]byte, s.out.Len())
	return sent[:s.out.Read(sent)], err
}

func FuzzRecords(f *testing.F) {
	m := joinAlone(f)
	for kind := range recBounced + 2 {
		f.Add(record(kind, 1))
		f.Add(record(kind, 1, 1))
		f.Add(messageRecords(m, actorID{kind: "echo"}, kind, parcel{Ref: echoes.Ref(m, "x"), Any: io.EOF}))
		f.Add(messageRecords(m, actorID{member: m.Address(), id: "x"}, kind, parcel{}))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		_, err := hear(m, input)
		require.False(t, errors.As(err, new(*supervision.RemoteException)), "%+v", err)
		require.Equal(t, "alive", testutil.Must(echoes.Ref(m, "a").Ask(t.Context(), parcel{Any: "alive"})).Any)
	})
}

func TestARecordThatIsTooLongEndsTheSession(t *testing.T) {
	_, err := hear(joinAlone(t), transport.Header{Kind: recTell, Size: maxRecordSize + 1}.Append(nil))
	assert.ErrorIs(t, err, transport.ErrProtocol)
}

func TestOnlyExposedActorsCanBeReached(t *testing.T) {
	m := joinAlone(t)
	private := testutil.Must(actor.Spawn(t.Context(), newEcho, "", actor.WithName("private")))
	for _, to := range []actorID{{member: m.Address(), id: "private"}, {id: private.PID().Id}, {kind: "private"}} {
		sent, _ := hear(m, messageRecords(m, to, recTell, parcel{}))
		assert.Equal(t, recDropped, transport.ParseHeader(sent).Kind)
		_, _ = hear(m, messageRecords(m, to, recStopNow, parcel{}))
	}
	testutil.Must(private.Ask(t.Context(), parcel{}))
	require.NoError(t, private.Stop(t.Context()))
}

func TestAnotherVersionIsNamed(t *testing.T) {
	_, err := readHello(bytes.NewReader(record(transport.Hello, 99)))
	assert.ErrorContains(t, err, "version 2 of the protocol and the other 99")
	_, err = readHello(strings.NewReader("something else entirely"))
	assert.ErrorIs(t, err, transport.ErrProtocol)
}

func TestMembersOfAClusterWithALongerNameAreLeftOut(t *testing.T) {
	assert.Equal(t, map[string]bool{"[::1]:1": true, "b:2": true}, addressesOf(protocluster.Members{
		{Id: "chat@x", Host: "::1", Port: 1}, {Id: "y", Host: "b", Port: 2}, {Id: "chat2@z", Host: "c", Port: 3},
	}, "chat"))
}
