package link

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A record is a kind, a 32-bit length and a body. Records are written end to end
// and the result is cut into chunks, each one Proto.Actor message, so many small
// records share a message and a large one needs no large message.
const (
	headerSize = 5
	chunkSize  = 256 << 10

	// MaxRecord is the most bytes in a body.
	MaxRecord = 513 << 20
)

// The kinds that a link keeps for itself. Its user's start at FirstKind.
const (
	ping byte = iota
	pong
	FirstKind
)

// An outbox holds what has yet to be written. While it holds anything it is itself
// queued at the endpoint writer, once, and turns into a chunk only when its turn
// comes, so whatever was sent meanwhile goes with it.
type outbox struct {
	link *Link

	mu             sync.Mutex
	pieces         [][]byte
	open           []byte // the last piece, which small records are added to
	posted, closed bool
}

// Send queues a record whose body is head and then tail. It copies head, and may
// keep tail, which must not change. It never blocks.
func (l *Link) Send(kind byte, head, tail []byte) {
	o := &l.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || kind < FirstKind && o.posted {
		return // what is already on its way shows as well that we are alive
	}
	o.open = append(binary.BigEndian.AppendUint32(append(o.open, kind), uint32(len(head)+len(tail))), head...)
	if len(tail) < chunkSize/8 {
		o.open = append(o.open, tail...)
	} else {
		o.pieces, o.open = append(o.pieces, o.open, tail), nil
	}
	o.post()
}

func (o *outbox) post() {
	if !o.posted && !o.closed {
		o.posted = true
		o.link.hub.system.Root.Send(o.link.peer, o)
	}
}

// close must come before the endpoint's end: a later post would start another.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed, o.pieces, o.open = true, nil, nil
}

// Serialize implements remote.RootSerializable.
func (o *outbox) Serialize() (remote.RootSerialized, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pieces) == 0 {
		o.pieces, o.open = append(o.pieces, o.open), make([]byte, 0, min(len(o.open), 4096))
	}
	var next []byte
	first := o.pieces[0]
	if len(first) > chunkSize {
		next, o.pieces[0] = first[:chunkSize], first[chunkSize:]
	} else {
		next, o.pieces[0], o.pieces = first, nil, o.pieces[1:]
	}
	if o.posted = false; len(o.pieces) > 0 || len(o.open) > 0 {
		o.post()
	}
	return chunk{wrapperspb.Bytes(next)}, nil
}

// A chunk arrives as the plain BytesValue that it holds.
type chunk struct{ *wrapperspb.BytesValue }

func (chunk) Deserialize() (remote.RootSerializable, error) { return nil, ErrProtocol }

// An inbox puts records together from chunks.
type inbox struct {
	handle func(kind byte, body []byte) error
	header []byte // of the record in progress
	body   []byte // what has come of it, if it is split between chunks
}

func (in *inbox) feed(data []byte) error {
	for len(data) > 0 {
		n := min(headerSize-len(in.header), len(data))
		if in.header, data = append(in.header, data[:n]...), data[n:]; len(in.header) < headerSize {
			break
		}
		size := int(binary.BigEndian.Uint32(in.header[1:]))
		if size > MaxRecord {
			return fmt.Errorf("%w: it announced a record of %d bytes", ErrProtocol, size)
		}
		n = min(size-len(in.body), len(data))
		body := data[:n:n]
		if data = data[n:]; n < size {
			if in.body == nil {
				in.body = make([]byte, 0, size)
			}
			if in.body = append(in.body, body...); len(in.body) < size {
				break
			}
			body = in.body
		}
		kind := in.header[0]
		in.header, in.body = in.header[:0], nil
		if err := in.handle(kind, body); err != nil {
			return err
		}
	}
	return nil
}
