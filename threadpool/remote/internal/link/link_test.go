package link

import (
	"context"
	"encoding/binary"
	"testing"

	"github.com/asynkron/protoactor-go/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/internal/testutil"
)

// A wire is a stream whose far end is the test.
type wire struct {
	in   chan []byte
	sent testutil.Trail[[]byte]
}

func (w *wire) Send(msg *remote.RemoteMessage) error {
	var data wrapperspb.BytesValue
	err := proto.Unmarshal(msg.GetMessageBatch().GetEnvelopes()[0].GetMessageData(), &data)
	w.sent.Add(data.GetValue())
	return err
}

func (w *wire) Recv() (*remote.RemoteMessage, error) {
	data, open := <-w.in
	if !open {
		return nil, ErrHungUp
	}
	return &remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
		TypeNames: []string{"google.protobuf.BytesValue"},
		Envelopes: []*remote.MessageEnvelope{{MessageData: testutil.Must(proto.Marshal(wrapperspb.Bytes(data)))}},
	}}}, nil
}

func header(kind byte, size uint32) []byte { return binary.BigEndian.AppendUint32([]byte{kind}, size) }

func TestALinkShowsItIsAliveWhileALongRecordArrives(t *testing.T) {
	ctx, cancel := context.WithCancelCause(testutil.Start(t))
	w := &wire{in: make(chan []byte)}
	l := newLink(ctx, cancel, testutil.Must(theHub()), w)
	var bodies testutil.Trail[string]
	ended := make(chan error)
	go func() {
		ended <- l.Run(0, func(_ byte, body []byte) error {
			bodies.Add(string(body))
			return nil
		})
	}()
	require.Equal(t, header(ping, 0), w.sent.Await(t, 1)[0])

	w.in <- append(header(FirstKind, 4), "lo"...)
	assert.Equal(t, header(pong, 0), w.sent.Await(t, 2)[1])
	w.in <- []byte("ng")
	close(w.in)
	require.ErrorIs(t, <-ended, ErrHungUp)
	assert.Equal(t, []string{"long"}, bodies.All())
}
