//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
)

// This file is the program of the processes that the tests start. A member prints a line for
// all that it does, with no buffer, so that a kill loses none.

const roleVariable = "CLUSTER_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "example":
		main()
	case "member":
		serve(os.Args[1], os.Args[2])
	default:
		os.Exit(m.Run())
	}
}

// A ticket is a message that is sent once.
type ticket struct {
	Sender string
	Desk   int
	Serial int64
}

const desksPerSender = 12

func note(event string, t ticket) {
	fmt.Println(event, t.Sender, t.Desk, t.Serial, time.Now().UnixNano())
}

var desks = cluster.NewKind("desk", func(context.Context, string) (actor.Actor[ticket, int64], error) {
	return actor.Func[ticket, int64](func(_ context.Context, t ticket) (int64, error) {
		note("handled", t)
		return t.Serial, nil
	}), nil
}, actor.WithoutPinning(), actor.WithMailboxSize(32), actor.WithDeadLetterHandler(func(actor.DeadLetter) {}))

func noteFailure(t ticket, err error) {
	switch {
	case errors.Is(err, cluster.ErrMemberLost):
		note("doubt", t)
	case errors.Is(err, cluster.ErrUnavailable):
		note("failed", t)
	default:
		note("unexpected", t)
		log.Print(err)
	}
}

// serve is a member, again after each eviction, until its input ends.
func serve(name, endpoints string) {
	ctx, quit := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		quit()
	}()
	cfg := cluster.Config{
		Name: "test", Secret: []byte(strings.Repeat("s", 32)), Kinds: []cluster.AnyKind{desks},
		OnDeadLetter: func(letter actor.DeadLetter) { noteFailure(letter.Message.(ticket), letter.Reason) },
	}
	var serial atomic.Int64
	for ctx.Err() == nil {
		m, err := join(context.Background(), endpoints, cfg)
		if err != nil {
			log.Print(err)
			continue
		}
		note("joined", ticket{Sender: name})
		var senders sync.WaitGroup
		for desk := range desksPerSender {
			senders.Go(func() {
				for ctx.Err() == nil && m.Err() == nil {
					send(m, ticket{name, desk, serial.Add(1)})
					time.Sleep(10 * time.Millisecond) // the pace of the load
				}
			})
		}
		senders.Wait()
		if err := m.Leave(context.Background()); errors.Is(err, cluster.ErrEvicted) {
			note("evicted", ticket{Sender: name})
		}
	}
}

// send sets no deadline, so that the test hangs if an Ask does.
func send(m *cluster.Member, t ticket) {
	note("sent", t)
	var err error
	if ref := desks.Ref(m, fmt.Sprint(t.Desk)); t.Serial%5 > 0 {
		err = ref.Tell(context.Background(), t)
	} else {
		var reply int64
		if reply, err = ref.Ask(context.Background(), t); err == nil {
			note("answered", ticket{t.Sender, t.Desk, reply})
		}
	}
	if err != nil {
		noteFailure(t, err)
	}
}
