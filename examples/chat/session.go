package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/examples/chat/room"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

const (
	longestLine  = 4096
	backlog      = 256 // lines that can wait for one client
	writeTimeout = 5 * time.Second
)

// A lobby is the parent of the sessions. Its messages are new connections.
type lobby struct {
	Registry *registryRef
	Idle     time.Duration
	guests   int
}

func newLobby(_ context.Context, l lobby) (actor.Actor[transfer.Moved[net.Conn], struct{}], error) {
	return &l, nil
}

// A session has one connection, so there is nothing to restart it with.
var stopOnPanic = supervision.Policy{Decide: func(*supervision.RemoteException) supervision.Directive { return supervision.Stop }}

func (l *lobby) Receive(ctx context.Context, accepted transfer.Moved[net.Conn]) (struct{}, error) {
	conn, err := accepted.Take()
	if err != nil {
		return struct{}{}, err
	}
	l.guests++
	hangUp := conn.Close
	_, err = actor.Start(ctx, newSession, arrival{transfer.Move(&conn), l.Registry, fmt.Sprint("guest", l.guests)},
		actor.WithoutPinning(), actor.WithPolicy(stopOnPanic), actor.WithIdleTimeout(l.Idle), actor.WithMailboxSize(backlog),
		// A client that has missed a line is disconnected, so none ever sees a gap.
		actor.WithDeadLetterHandler(func(actor.DeadLetter) { _ = hangUp() }))
	if err != nil {
		_ = hangUp()
	}
	return struct{}{}, err
}

// An arrival is what a session starts from.
type arrival struct {
	Conn     transfer.Moved[net.Conn]
	Registry *registryRef
	Nick     string
}

// input is a line from the client.
type input string

// A session is one client. It blocks while it writes, which holds up no other actor.
type session struct {
	conn     net.Conn
	self     *room.Ref
	registry *registryRef
	room     *room.Ref // nil until it has joined one
	nick     string
}

func newSession(ctx context.Context, a arrival) (_ actor.Actor[any, any], err error) {
	s := &session{registry: a.Registry, nick: a.Nick}
	if s.self, err = actor.Self[any, any](ctx); err != nil {
		return nil, err
	}
	if s.conn, err = a.Conn.Take(); err != nil {
		return nil, err
	}
	conn := s.conn
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // however it stops, even in the middle of a write
	go read(ctx, conn, s.self)
	s.write(ctx, "* welcome, "+s.nick)
	return s, nil
}

// read gives the session one line at a time, so a client cannot fill its own mailbox.
func read(ctx context.Context, conn net.Conn, session *room.Ref) {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		if _, err := session.Ask(ctx, input(lines.Text())); err != nil {
			return
		}
	}
	_ = session.Stop(ctx)
}

func (s *session) Receive(ctx context.Context, msg any) (any, error) {
	switch msg := msg.(type) {
	case room.Line:
		s.write(ctx, fmt.Sprintf("[%s] %s: %s", msg.Room, msg.From, msg.Text))
	case input:
		if err := s.obey(ctx, string(msg)); err != nil {
			s.write(ctx, "! "+err.Error())
		}
	}
	return nil, nil
}

func (s *session) obey(ctx context.Context, line string) (err error) {
	switch command, arg, _ := strings.Cut(line, " "); {
	case command == "/quit":
		return s.self.Stop(ctx)
	case command == "/nick" && arg != "":
		s.nick = arg
	case command == "/join" && arg != "":
		return s.join(ctx, arg)
	case command != "/roll" && strings.HasPrefix(command, "/"):
		return errors.New("the commands are /nick NAME, /join ROOM, /roll SIDES and /quit")
	case s.room == nil:
		return errors.New("first /join a room")
	case command == "/roll":
		roll := room.Roll{From: s.nick}
		if roll.Sides, err = strconv.Atoi(arg); err == nil {
			_, err = actor.Call(ctx, s.room, roll)
		}
	default:
		_, err = actor.Call(ctx, s.room, room.Say{From: s.nick, Text: line})
	}
	return err
}

func (s *session) join(ctx context.Context, name string) error {
	s.leave(ctx)
	joined, err := actor.Call(ctx, s.registry, enter{Room: name, Member: s.self})
	if errors.Is(err, actor.ErrStopped) { // the room was closing, and the registry will open another
		joined, err = actor.Call(ctx, s.registry, enter{Room: name, Member: s.self})
	}
	if err == nil {
		s.room = joined.Room
		s.write(ctx, fmt.Sprintf("* you are in %s, which has %d", name, joined.Members))
	}
	return err
}

func (s *session) leave(ctx context.Context) {
	if s.room != nil {
		_ = s.room.Tell(ctx, room.Leave{Member: s.self}) // it fails only if the room has closed
		s.room = nil
	}
}

// write ends the session if the client has gone, or has stopped reading.
func (s *session) write(ctx context.Context, line string) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := fmt.Fprintln(s.conn, line); err != nil {
		_ = s.self.StopNow(ctx)
	}
}

func (s *session) OnIdle(ctx context.Context) {
	s.write(ctx, "* it has been quiet for too long")
	_ = s.self.Stop(ctx)
}

func (s *session) OnDrain(ctx context.Context) { s.write(ctx, "* goodbye") }

func (s *session) OnStop(ctx context.Context, _ error) { s.leave(ctx) }
