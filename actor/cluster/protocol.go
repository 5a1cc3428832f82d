package cluster

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/wire"
)

// version changes with the protocol. It is the number of the Hello record.
const version = 2

// Two members exchange the records of package transport. Each first sends a Hello, or the one
// that was dialed a Refuse. Returned, Failed and Panicked answer the request that they number,
// as does Declined for a Reply that is abandoned. Cancel or Expire gives it up. The rest are these.
const (
	recHeartbeat = transport.FirstOwnKind + iota
	recState     // number: the hash of the sender's view; body: its status
	recHold      // body: an actor that the sender is stopping, which must not start elsewhere yet
	recRelease   // body: one that has now stopped
	recProbe     // number: its round; body: a probe
	recGoodbye   // the last; number 1 says that no message is unaccounted for

	// The number of the rest is a channel: the messages from one member to one actor.
	recOpen  // body: the actor, and the fingerprint of its types
	recClose // nothing is under way on it

	// Messages. The body is an id, a context and the value, if any. All but a Tell are requests,
	// and the id also numbers the answer.
	recTell
	recAsk
	recTimer // a timer's only message
	recTick  // one of many
	recWatch
	recStop
	recStopNow

	// Each message gets one of these. The body starts with its id.
	recHandled // and a count follows, of the messages with that id and the next ones
	recDropped // it never will be, for the error that follows
	recBounced // the actor belongs elsewhere, and the channel takes no more
)

// forHandler reports whether a message of that kind has a value for the actor's Receive.
func forHandler(kind transport.Kind) bool {
	return kind == recTell || kind == recAsk || ofTimer(kind)
}

func ofTimer(kind transport.Kind) bool { return kind == recTimer || kind == recTick }

const (
	maxRecordSize = MaxMessageSize + 1<<20 // leaves room for what accompanies a value
	maxIDSize     = 4 << 10
)

// plainFormat encodes what holds no Ref or Reply.
var plainFormat = wire.Format{Limit: MaxMessageSize}

func appendError(buf []byte, err error) []byte { return plainFormat.AppendError(buf, err) }

func parseError(data []byte) error { return transport.DecodeError(plainFormat, transport.Failed, data) }

// An actorID names an actor throughout the cluster: by its kind and id or, if its Ref has been
// sent in a message, by its member's address and a random id.
type actorID struct{ kind, member, id string }

func (a actorID) exported() bool { return a.kind == "" }

func (a actorID) String() string {
	if a.exported() {
		return a.id + "@" + a.member
	}
	return a.kind + "/" + a.id
}

func (a actorID) append(buf []byte) []byte {
	return transport.AppendString(transport.AppendString(transport.AppendString(buf, a.kind), a.member), a.id)
}

func parseActorID(f *transport.Fields) actorID {
	a := actorID{string(f.Bytes()), string(f.Bytes()), string(f.Bytes())}
	if !a.exported() {
		a.member = ""
	}
	return a
}

// fingerprint is equal on two members if they define the types of a Ref or a Reply alike. It
// also makes those types decodable.
func fingerprint(handle reflect.Type) string {
	var sum []byte
	for _, t := range remoteref.TypesOf(handle) {
		part := wire.Know(t)
		sum = append(sum, part[:]...)
	}
	return string(sum)
}

// A status says how far a member is in its life.
type status byte

const (
	joining status = iota // it has no actors yet
	active
	leaving // it is handing over its actors
	left
)

// A hello introduces a member.
type hello struct {
	Cluster     string
	Address     string
	Incarnation string // differs at each Join
	Timeout     time.Duration
	Node        string
	Kinds       []string
}

func newIncarnation() string { return rand.Text() }

func writeRecord(w io.Writer, kind transport.Kind, body []byte) error {
	_, err := w.Write(append(transport.Header{Kind: kind, Number: version, Size: len(body)}.Append(nil), body...))
	return err
}

func (h hello) write(w io.Writer) error {
	buf := binary.AppendUvarint(nil, uint64(h.Timeout))
	for _, field := range append([]string{h.Cluster, h.Address, h.Incarnation, h.Node}, h.Kinds...) {
		buf = transport.AppendString(buf, field)
	}
	return writeRecord(w, transport.Hello, buf)
}

// readHello reads the first record of a connection. If that is a refusal, it is the error.
func readHello(r io.Reader) (h hello, err error) {
	head := make([]byte, transport.HeaderSize)
	if _, err := io.ReadFull(r, head); err != nil {
		return h, err
	}
	header := transport.ParseHeader(head)
	if header.Size > 1<<20 || header.Kind != transport.Hello && header.Kind != transport.Refuse {
		return h, transport.ErrProtocol
	}
	f := transport.Fields{Rest: make([]byte, header.Size)}
	switch _, err := io.ReadFull(r, f.Rest); {
	case err != nil:
		return h, err
	case header.Number != version:
		return h, fmt.Errorf("one member speaks version %d of the protocol and the other %d; build both with one release of Cloister", version, header.Number)
	case header.Kind == transport.Refuse:
		return h, parseError(f.Rest)
	}
	h.Timeout = time.Duration(f.Number())
	for _, field := range []*string{&h.Cluster, &h.Address, &h.Incarnation, &h.Node} {
		*field = string(f.Bytes())
	}
	for len(f.Rest) > 0 {
		h.Kinds = append(h.Kinds, string(f.Bytes()))
	}
	return h, f.Err()
}
