// Package transport is what worker processes, nodes and the members of a cluster have in
// common: records in a stream of bytes, the contexts and errors in them, and credentials. It
// does no I/O.
package transport

import (
	"encoding/binary"
	"errors"
)

// MaxValueSize is the most bytes that one encoded argument or result can have.
const MaxValueSize = 512 << 20

// ErrProtocol is the error for a record that is malformed or out of turn.
var ErrProtocol = errors.New("the peer does not speak Cloister's protocol")

// A Kind says what a record means. Hello, Ready and Refuse keep their numbers in every
// version of the protocol, so that any two versions can tell each other apart.
type Kind byte

// The records that worker processes and nodes have in common. Unless noted, a record's
// Number is the id of a task.
const (
	Hello  Kind = iota // pool: the first record
	Ready              // worker: the answer, once it can take tasks
	Refuse             // worker: it takes no more tasks; the body is an error

	Task   // pool: run this
	Cancel // pool: end that task's context
	Expire // pool: the same, because its time is up

	// The outcomes, of which every task gets one.
	Returned // the body has its result
	Failed   // the body has its error
	Panicked // the body has its panic
	Declined // it never started, and can go elsewhere; in a cluster, a Reply was abandoned

	// FirstOwnKind is the first that is left to each backend.
	FirstOwnKind
)

// IsOutcome reports whether a record of kind k says how a task ended.
func (k Kind) IsOutcome() bool { return Returned <= k && k <= Declined }

// A Header precedes each record's body.
type Header struct {
	Kind   Kind
	Number uint64
	Size   int // of the body
}

const (
	// HeaderSize is the length of an encoded Header.
	HeaderSize = 1 + 8 + 4
	// maxBodySize leaves room for what accompanies a value.
	maxBodySize = MaxValueSize + 1<<20
)

// Append appends the encoding of h to buf.
func (h Header) Append(buf []byte) []byte {
	buf = binary.LittleEndian.AppendUint64(append(buf, byte(h.Kind)), h.Number)
	return binary.LittleEndian.AppendUint32(buf, uint32(h.Size))
}

// ParseHeader reads the first HeaderSize bytes of data.
func ParseHeader(data []byte) Header {
	return Header{Kind(data[0]), binary.LittleEndian.Uint64(data[1:]), int(binary.LittleEndian.Uint32(data[9:]))}
}

// A Parser finds the records in a stream that arrives in chunks of any size. Each
// record is read in two steps, so that a reader can act on the header before a large
// body takes up memory. [Parser.Parse] shows the order of the calls. The zero Parser
// is ready for use.
type Parser struct {
	Current Header // once Header has returned true

	chunk  []byte // what is left of it
	header []byte // the start of a header that spans chunks
	body   []byte // the same for a body; from Alloc
	inBody bool
	err    error
}

// Feed gives the parser the next chunk, once it has used up the last.
func (p *Parser) Feed(chunk []byte) { p.chunk = chunk }

// Err returns ErrProtocol if the stream has proved malformed.
func (p *Parser) Err() error { return p.err }

// Header reports whether the header of the current record is complete and valid.
func (p *Parser) Header() bool {
	switch {
	case p.inBody:
		return p.err == nil
	case len(p.header) == 0 && len(p.chunk) >= HeaderSize:
		p.Current = ParseHeader(p.take(HeaderSize))
	default:
		if p.header = append(p.header, p.take(HeaderSize-len(p.header))...); len(p.header) < HeaderSize {
			return false
		}
		p.Current, p.header = ParseHeader(p.header), p.header[:0]
	}
	if p.inBody = true; p.Current.Size > maxBodySize {
		p.err = ErrProtocol
	}
	return p.err == nil
}

// Body returns the body of the current record if all of it has arrived. It is valid
// until the call of Next, which must come before the next Body.
func (p *Parser) Body() (body []byte, complete bool) {
	size := p.Current.Size
	if p.body == nil {
		if size <= len(p.chunk) {
			return p.take(size), true
		}
		p.body = Alloc(size)
	}
	p.body = append(p.body, p.take(size-len(p.body))...)
	return p.body, len(p.body) == size
}

// Keep returns the body that Body returned, as memory that is the caller's to [Free].
func (p *Parser) Keep(body []byte) []byte {
	if p.body == nil {
		return append(Alloc(len(body)), body...)
	}
	p.body = nil
	return body
}

// Next ends the current record.
func (p *Parser) Next() {
	Free(p.body)
	p.body, p.inBody = nil, false
}

func (p *Parser) take(limit int) (taken []byte) {
	n := min(limit, len(p.chunk))
	taken, p.chunk = p.chunk[:n], p.chunk[n:]
	return taken
}

// A Handler receives records.
type Handler interface {
	// Begin is called, at least once, before the body of a record is read.
	Begin(Header)
	// Handle must not keep the body.
	Handle(h Header, body []byte) error
}

// Parse passes h the records that chunk completes. It stops at the first error.
func (p *Parser) Parse(chunk []byte, h Handler) error {
	for p.Feed(chunk); p.Header(); {
		h.Begin(p.Current)
		body, complete := p.Body()
		if !complete {
			break
		}
		err := h.Handle(p.Current, body)
		if p.Next(); err != nil {
			return err
		}
	}
	return p.err
}
