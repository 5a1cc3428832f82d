// Nodes counts primes on two nodes, from one client, all on loopback.
//
//	go run ./examples/nodes
//
// Each node serves a pool of one worker process. On real machines the same three calls
// run in separate programs, which share the secret and the registered task.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

type (
	span  struct{ From, To int64 }
	tally struct{ Primes, PID int }
)

func countPrimes(ctx context.Context, s span) (tally, error) {
	t := tally{PID: os.Getpid()}
	for n := s.From; n < s.To && ctx.Err() == nil; n++ {
		if big.NewInt(n).ProbablyPrime(0) { // exact below 2⁶⁴
			t.Primes++
		}
	}
	return t, ctx.Err()
}

func init() { remote.Register("countPrimes", countPrimes) }

func main() {
	remote.ServeIfWorker()
	if err := run(context.Background(), os.Stdout, 10_000); err != nil {
		log.Fatal("nodes: ", err)
	}
}

func run(ctx context.Context, out io.Writer, step int64) error {
	secret := remote.WithSecret([]byte(rand.Text() + rand.Text()))
	ctx, stopNodes := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	listening := make(chan string, 2)
	for range 2 {
		group.Go(func() error { return node(ctx, secret, listening) })
	}
	group.Go(func() error {
		defer stopNodes()
		var addrs []string
		for len(addrs) < 2 {
			select {
			case addr := <-listening:
				addrs = append(addrs, addr)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return client(ctx, out, addrs, secret, step)
	})
	return group.Wait()
}

func node(ctx context.Context, secret remote.Option, listening chan<- string) error {
	pool, err := remote.Processes(ctx, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	return remote.Serve(ctx, "127.0.0.1:0", pool, secret, remote.WithOnListen(func(a net.Addr) { listening <- a.String() }))
}

func client(ctx context.Context, out io.Writer, addrs []string, secret remote.Option, step int64) error {
	pool, err := remote.Dial(ctx, addrs, secret)
	if err != nil {
		return err
	}
	defer pool.Close()

	spans := make([]span, 10)
	for i := range int64(len(spans)) {
		spans[i] = span{i * step, (i + 1) * step}
	}
	tallies, err := threadpool.Map(ctx, pool, spans, countPrimes)
	if err != nil {
		return err
	}
	report, total := fmt.Sprintln("nodes:", addrs), 0
	for i, t := range tallies {
		report += fmt.Sprintf("%6d to %6d: %4d primes, by process %d\n", spans[i].From, spans[i].To, t.Primes, t.PID)
		total += t.Primes
	}
	_, err = fmt.Fprintf(out, "%s%d primes below %d\n", report, total, 10*step)
	return err
}
