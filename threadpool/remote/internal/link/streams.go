package link

import (
	"errors"
	"io"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
)

// A stream is either end of Proto.Actor's Remoting.Receive call.
type stream interface {
	Send(*remote.RemoteMessage) error
	Recv() (*remote.RemoteMessage, error)
}

// writerStream is the outgoing half of a link, as an endpoint writer sees it. It
// never fails, because the writer would then sleep or reconnect: the link does.
type writerStream struct {
	grpc.ClientStream // the methods that a writer does not use
	link              *Link
	greeted           bool
}

func (s *writerStream) SendMsg(m any) error {
	if msg := m.(*remote.RemoteMessage); msg.GetMessageBatch() != nil {
		if err := s.link.stream.Send(msg); err != nil && !errors.Is(err, io.EOF) { // after EOF, Recv has the reason
			s.link.Close(peerError{err})
		}
	}
	return nil
}

func (s *writerStream) RecvMsg(m any) error {
	if s.greeted {
		return io.EOF // which ends the writer's listening goroutine and nothing else
	}
	s.greeted = true
	m.(*remote.RemoteMessage).MessageType = &remote.RemoteMessage_ConnectResponse{ConnectResponse: &remote.ConnectResponse{}}
	return nil
}

func (s *writerStream) CloseSend() error { return nil }

// readerStream is the incoming half of a link, as the endpoint reader sees it.
type readerStream struct {
	grpc.ServerStream // the methods that the reader does not use
	link              *Link
}

func (s *readerStream) Send(*remote.RemoteMessage) error { return nil }

// Recv passes on only chunks of bytes, and addresses them to the link itself. The
// reader trusts every index and type name in a batch.
func (s *readerStream) Recv() (*remote.RemoteMessage, error) {
	msg, err := s.link.stream.Recv()
	if errors.Is(err, io.EOF) {
		return nil, ErrHungUp
	} else if err != nil {
		return nil, err
	}
	batch := msg.GetMessageBatch()
	if names := batch.GetTypeNames(); len(names) != 1 || names[0] != "google.protobuf.BytesValue" {
		return nil, ErrProtocol
	}
	for i, e := range batch.Envelopes {
		batch.Envelopes[i] = &remote.MessageEnvelope{MessageData: e.GetMessageData()}
	}
	batch.Targets = []*actor.PID{s.link.self}
	return msg, nil
}
