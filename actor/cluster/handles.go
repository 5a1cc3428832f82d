package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/internal/value/wire"
)

// This file carries the Refs and Replies in a value. A Ref travels as its actor's id and the size
// of its mailbox. A Reply stays where it is, and travels as the id of a request and the
// fingerprint of its type.

func isRef(t reflect.Type) bool { return len(remoteref.TypesOf(t)) == 2 }

// An exporter is the wire.Exporter of one value that is sent.
type exporter struct {
	member  *Member
	names   map[any][]byte
	replies []*request
	undos   []func()
}

func (e *exporter) encode(buf []byte, value any) ([]byte, error) {
	buf, err := wire.Format{Limit: MaxMessageSize, Exporter: e}.Append(buf, value)
	if err != nil {
		e.undo()
	}
	return buf, err
}

func (e *exporter) Export(handle any) (name []byte, err error) {
	if name = e.names[handle]; name != nil {
		return name, nil
	}
	if isRef(reflect.TypeOf(handle)) {
		name, err = e.exportRef(handle)
	} else {
		name, err = e.exportReply(handle)
	}
	if e.names == nil {
		e.names = map[any][]byte{}
	}
	e.names[handle] = name
	return name, err
}

func (e *exporter) exportRef(ref any) ([]byte, error) {
	a := remoteref.ActorOf(ref)
	if a == nil {
		return nil, errors.New("it is a zero Ref")
	}
	var id actorID
	if r, remote := a.Target().(*route); !remote {
		id = actorID{member: e.member.Address(), id: e.member.exports.add(a)}
	} else if id = r.to; r.member.cfg.Name != e.member.cfg.Name {
		return nil, fmt.Errorf("its actor is in the cluster %q", r.member.cfg.Name)
	}
	return transport.AppendNumber(id.append(nil), uint64(a.MailboxSize())), nil
}

func (e *exporter) exportReply(reply any) ([]byte, error) {
	asker, undo, err := remoteref.TakeReply(reply)
	if err != nil {
		return nil, err
	}
	r := &request{asker: asker, id: e.member.lastID.Add(1)}
	e.replies, e.undos = append(e.replies, r), append(e.undos, undo)
	return transport.AppendString(transport.AppendNumber(nil, r.id), fingerprint(reflect.TypeOf(reply))), nil
}

// undo gives the Replies back to the sender, whose message has been refused.
func (e *exporter) undo() {
	for _, undo := range e.undos {
		undo()
	}
	e.replies, e.undos = nil, nil
}

// abandon fails the Replies in a value that will never arrive.
func (e *exporter) abandon(err error) {
	for _, r := range e.replies {
		r.settle(nil, err)
	}
}

// An importer is the wire.Importer of one value that is received.
type importer struct {
	member  *Member
	session *session // nil for a dead letter, whose Replies have failed already
	channel *channel // nil for an answer
	replies map[uint64]any
	askers  []*remoteAsker
}

func (i *importer) decode(data []byte, value any) error {
	return wire.Format{Limit: MaxMessageSize, Importer: i}.Decode(data, value)
}

// decode is called by the session's reader. It returns the askers of the Replies in the value.
func (s *session) decode(data []byte, value any, c *channel) ([]*remoteAsker, error) {
	s.importer = importer{member: s.member, session: s, channel: c}
	err := guard(func() error { return s.importer.decode(data, value) })
	askers := s.importer.askers
	s.importer = importer{}
	return askers, err
}

func (i *importer) Import(t reflect.Type, name []byte) (handle any, err error) {
	f := transport.Fields{Rest: name}
	if isRef(t) {
		handle = i.importRef(t, parseActorID(&f), int(min(max(f.Number(), 1), math.MaxInt32)))
	} else if id := f.Number(); string(f.Bytes()) == fingerprint(t) {
		handle = i.importReply(t, id)
	}
	if reflect.TypeOf(handle) != t {
		return nil, fmt.Errorf("%w; build both with one definition", ErrTypeMismatch)
	}
	return handle, f.Err()
}

// importRef returns the original of a Ref that has come home.
func (i *importer) importRef(t reflect.Type, id actorID, mailboxSize int) any {
	if a := i.member.exports.find(id); a != nil {
		return a.Ref()
	}
	return i.member.refTo(t, id, mailboxSize)
}

func (i *importer) importReply(t reflect.Type, id uint64) any {
	if i.session == nil {
		return reflect.Zero(t).Interface()
	}
	if i.replies[id] == nil {
		a := &remoteAsker{session: i.session, channel: i.channel, id: id}
		i.session.mu.Lock()
		if !i.session.muted {
			i.session.askers[id] = a
		}
		i.session.mu.Unlock()
		if i.replies == nil {
			i.replies = map[uint64]any{}
		}
		i.replies[id], i.askers = remoteref.NewReply(t, a), append(i.askers, a)
	}
	return i.replies[id]
}

// exports holds the local actors whose Refs have been sent, until they stop. Their ids cannot be
// guessed, so a peer reaches only those that it has been told of.
type exports struct {
	mu    sync.RWMutex
	byID  map[string]*export
	byRef map[any]*export
}

type export struct {
	id      string
	actor   remoteref.Actor
	stopped park.Link
}

// add returns the id of a.
func (x *exports) add(a remoteref.Actor) string {
	x.mu.RLock()
	e := x.byRef[a.Ref()]
	x.mu.RUnlock()
	if e != nil {
		return e.id
	}

	x.mu.Lock()
	if e = x.byRef[a.Ref()]; e != nil {
		x.mu.Unlock()
		return e.id
	}
	if x.byID == nil {
		x.byID, x.byRef = map[string]*export{}, map[any]*export{}
	}
	e = &export{id: fmt.Sprintf("%s-%s", a.Ref(), rand.Text()), actor: a}
	e.stopped.Waker = park.WakerFunc(func() { x.remove(e) })
	x.byID[e.id], x.byRef[a.Ref()] = e, e
	x.mu.Unlock()
	a.Done().Notify(&e.stopped)
	return e.id
}

func (x *exports) remove(e *export) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.byID, e.id)
	delete(x.byRef, e.actor.Ref())
}

func (x *exports) find(id actorID) remoteref.Actor {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e := x.byID[id.id]; e != nil && id.exported() {
		return e.actor
	}
	return nil
}

// clear lets the actors and the member, which has ended, be collected one without the other.
func (x *exports) clear() {
	x.mu.Lock()
	all := x.byID
	x.byID, x.byRef = nil, nil
	x.mu.Unlock()
	for _, e := range all {
		e.actor.Done().Unwatch(&e.stopped)
	}
}
