// Cluster runs the chat example's rooms on three members, and shows the rooms move when one of
// the members leaves. For the sake of one command the members share a process, but they talk
// over TLS as they would on three machines.
//
//	go run .                       # on an etcd of its own
//	go run . -etcd 127.0.0.1:2379  # on yours
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/examples/chat/room"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

// rooms has an actor for each room's name, on whichever member the name belongs to.
var rooms = cluster.NewKind("room", newRoom, actor.WithoutPinning(), actor.WithPolicy(room.Policy))

func newRoom(ctx context.Context, name string) (actor.Actor[any, any], error) {
	fmt.Printf("#%s opens on %s\n", name, cluster.MemberOf(ctx).Address())
	return room.New(ctx, name)
}

// A room's messages and replies travel in an interface, so their types are registered.
func init() {
	remote.RegisterTypesIn(room.Join{}, room.Joined{}, room.Leave{}, room.Say{}, room.Roll{}, room.Line{})
}

func main() {
	endpoints := flag.String("etcd", "", "etcd's `endpoints`, separated by commas; the default is an embedded one")
	flag.Parse()
	if err := run(*endpoints); err != nil {
		log.Fatal(err)
	}
}

func run(endpoints string) (err error) {
	if endpoints == "" {
		var stop func()
		if endpoints, stop, err = startEtcd(); err != nil {
			return err
		}
		defer stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// Members on different machines would read these from their configuration.
	cfg := cluster.Config{Name: "chat-" + rand.Text(), Secret: []byte(rand.Text() + rand.Text()), Kinds: []cluster.AnyKind{rooms}}
	var members []*cluster.Member
	for range 3 {
		m, joinErr := join(ctx, endpoints, cfg)
		if joinErr != nil {
			return joinErr
		}
		defer func() { err = errors.Join(err, m.Leave(ctx)) }()
		fmt.Println(m.Address(), "has joined")
		members = append(members, m)
	}
	return chat(ctx, members)
}

// join joins through a new provider, whose etcd client lasts as long as ctx.
func join(ctx context.Context, endpoints string, cfg cluster.Config) (_ *cluster.Member, err error) {
	cfg.Provider, err = etcd.NewWithConfig("/cloister", clientv3.Config{Context: ctx, Endpoints: strings.Split(endpoints, ",")})
	if err != nil {
		return nil, err
	}
	return cluster.Join(ctx, cfg)
}

// chat has a user on one member listen in every room, and someone on another speak in them,
// before and after the third member leaves.
func chat(ctx context.Context, members []*cluster.Member) error {
	names := []string{"go", "php", "erlang", "rust", "zig", "ada"}
	heard := make(chan room.Line, 1024)
	ann, err := actor.Spawn(ctx, newUser, login{members[0], names, transfer.Share(heard)}, actor.WithoutPinning())
	if err != nil {
		return err
	}
	greet := func(text string) error {
		for _, name := range names {
			if err := sayUntilHeard(ctx, rooms.Ref(members[1], name), room.Line{Room: name, From: "bob", Text: text}, heard); err != nil {
				return err
			}
		}
		return nil
	}

	if err := greet("hello"); err != nil {
		return err
	}
	fmt.Println(members[2].Address(), "leaves")
	return errors.Join(members[2].Leave(ctx), greet("still here"), ann.Stop(ctx))
}

// sayUntilHeard repeats a line if need be: a room that has moved starts empty, and what is said
// before its listeners are back reaches nobody.
func sayUntilHeard(ctx context.Context, to *room.Ref, line room.Line, heard <-chan room.Line) error {
	for {
		if _, err := actor.Call(ctx, to, room.Say{From: line.From, Text: line.Text}); err != nil {
			return err
		}
		for again := time.After(time.Second); again != nil; {
			select {
			case got := <-heard:
				if got == line {
					fmt.Printf("ann hears #%s <%s> %s\n", got.Room, got.From, got.Text)
					return nil
				}
			case <-again:
				again = nil
			}
		}
	}
}
