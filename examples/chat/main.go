// Chat is a TCP chat server made of unpinned actors.
//
//	go run ./examples/chat -addr 127.0.0.1:7000
//
//	nc 127.0.0.1 7000
//	/nick ada
//	/join go
//	hello
//	/roll 0    # panics the room
//
// The actors form two trees:
//
//	lobby       takes each new connection
//	  session   one for each client; stops when it is idle
//	registry    finds a room by its name, and forwards the request to join it
//	  room      publishes each line to its members; stops when it is empty and idle
//
// A panic fails only the request that caused it. A client that stops reading holds up its
// room once, for a second, and is then disconnected. On SIGINT or SIGTERM, every line that a
// room has accepted is delivered before the connections close.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:7000", "`host:port` to listen on")
	idle := flag.Duration("idle", 10*time.Minute, "how long a session or an empty room may be quiet; 0 is for ever")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		log.Print("listening on ", listener.Addr())
		err = serve(ctx, listener, *idle)
	}
	if stop(); err != nil {
		log.Fatal("chat: ", err)
	}
}

// serve takes clients until ctx ends, and then stops gracefully.
func serve(ctx context.Context, listener net.Listener, idle time.Duration) (err error) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	rooms, err := actor.Spawn(ctx, newRegistry, idle, actor.WithoutPinning())
	if err != nil {
		return err
	}
	sessions, err := actor.Spawn(ctx, newLobby, lobby{Registry: rooms, Idle: idle}, actor.WithoutPinning())
	if err != nil {
		return errors.Join(err, shutDown(rooms))
	}
	// The rooms stop first, since they still have lines for the sessions.
	defer func() { err = errors.Join(err, shutDown(rooms), shutDown(sessions)) }()

	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			if err := sessions.Tell(context.Background(), transfer.Move(&conn)); err != nil {
				return err
			}
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as too many open files, which passes
			log.Print(err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// shutDown gives a tree of actors ten seconds to finish its work.
func shutDown[M, R any](root *actor.Ref[M, R]) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := root.Stop(ctx); err != nil {
		return errors.Join(err, root.StopNow(context.Background()))
	}
	return nil
}
