package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

func init() {
	register(80, remoteRows)
	remote.Register("burn", burnTask)
	remote.Register("echo", echoBytes)
}

func echoBytes(_ context.Context, b []byte) ([]byte, error) { return b, nil }

// A Service is the tasks for net/rpc.
type Service struct{}

// Burn is burnTask.
func (Service) Burn(n int, out *int) error { *out = burn(n); return nil }

// Echo is echoBytes.
func (Service) Echo(b []byte, out *[]byte) error { *out = b; return nil }

const peerRole = "CLOISTER_BENCH_SERVER"

var nodeSecret = remote.WithSecret([]byte(strings.Repeat("for loopback only ", 2)))

// protoQueue is how many messages may wait for Proto.Actor's connection.
const protoQueue = 4096

func startProtoRemote() *protoremote.Remote {
	r := protoremote.NewRemote(protoSystem(), protoremote.Configure("127.0.0.1", 0, protoremote.WithEndpointWriterQueueSize(protoQueue)))
	r.Start()
	return r
}

// servePeerIfAsked makes this process a server until its input ends. It prints its address.
func servePeerIfAsked() {
	switch os.Getenv(peerRole) {
	case "":
		return
	case "rpc":
		check(rpc.Register(Service{}))
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		fmt.Println(listener.Addr())
		go rpc.Accept(listener)
	case "proto":
		startProtoRemote()
		must(protoSystem().Root.SpawnNamed(proto.PropsFromFunc(func(c proto.Context) {
			switch msg := c.Message().(type) {
			case *wrapperspb.Int64Value:
				c.Respond(wrapperspb.Int64(int64(burn(int(msg.GetValue())))))
			case *wrapperspb.BytesValue:
				c.Respond(msg)
			}
		}), "server"))
		fmt.Println(protoSystem().Address())
	case "cluster", "grains":
		serveCluster(os.Getenv(peerRole) == "cluster")
	case "node":
		go func() {
			check(remote.Serve(background, "127.0.0.1:0", must(threadpool.New(1)), nodeSecret, remote.WithOnListen(func(a net.Addr) { fmt.Println(a) })))
		}()
	}
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}

func startServer(role string) (addr string, stop func()) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), peerRole+"="+role), os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	return strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))), func() { check(in.Close()); check(cmd.Wait()) }
}

func overCloister[A, R any](s site, args func() []A, fn func(context.Context, A) (R, error), verify func(A, R), opts ...threadpool.Option) contender {
	return contender{"Cloister", func() (func(), func()) {
		var p *threadpool.Pool
		stop := func() {}
		if s == node {
			var addr string
			addr, stop = startServer("node")
			p = must(remote.Dial(background, []string{addr}, nodeSecret, remote.WithPoolOptions(opts...)))
		} else {
			p = must(remote.Processes(background, 1, remote.WithPoolOptions(opts...)))
		}
		args := args()
		futures := make([]*future.Future[R], len(args))
		return func() {
			for i, arg := range args {
				futures[i] = must(threadpool.Submit(background, p, fn, arg))
			}
			for i, f := range futures {
				verify(args[i], must(f.Await(background)))
			}
		}, func() { p.Close(); stop() }
	}}
}

func overRPC[A any](method string, args func() []A) contender {
	return contender{"net/rpc", func() (func(), func()) {
		addr, stop := startServer("rpc")
		client, args := must(rpc.Dial("tcp", addr)), args()
		done := make(chan *rpc.Call, len(args))
		return func() {
			for _, arg := range args {
				client.Go("Service."+method, arg, new(A), done)
			}
			for range args {
				check((<-done).Error)
			}
		}, func() { check(client.Close()); stop() }
	}}
}

func overProto[A, M any](args func() []A, wrap func(A) M) contender {
	return contender{"Proto.Actor remote", func() (func(), func()) {
		addr, stop := startServer("proto")
		r, system := startProtoRemote(), protoSystem()
		pid, args := proto.NewPID(addr, "server"), args()
		futures := make([]*proto.Future, len(args))
		return func() {
				for i, arg := range args {
					futures[i] = system.Root.RequestFuture(pid, wrap(arg), time.Minute)
				}
				for _, f := range futures {
					must(f.Result())
				}
			}, func() {
				system.EventStream.Publish(&protoremote.EndpointTerminatedEvent{Address: addr})
				stop()
				r.Shutdown(false)
			}
	}}
}

// A site is where remote tasks run. Its value is the group of its rows.
type site string

const (
	process site = "Process"
	node    site = "Node"
)

func (s site) tinyRow(name string, n int, targets ...target) row {
	args := func() []int { return make([]int, n) }
	return row{
		group: string(s), name: name, ops: n, latency: n == 1, targets: targets,
		ours:  overCloister(s, args, burnTask, checkBurn),
		peers: []contender{overProto(args, func(n int) any { return wrapperspb.Int64(int64(n)) }), overRPC("Burn", args)},
	}
}

// queuedRow is tinyRow with a queue as long as Proto.Actor's, where the default is four tasks.
func (s site) queuedRow(n int, targets ...target) row {
	r := s.tinyRow("tiny tasks, pipelined, queue of "+count(protoQueue), n, targets...)
	args := func() []int { return make([]int, n) }
	r.ours = overCloister(s, args, burnTask, checkBurn, threadpool.WithQueueSize(protoQueue))
	return r
}

func checkBurn(n, result int) { expect(result, burn(n)) }

// echoRow sends n random bytes, and gets them back.
func (s site) echoRow(n int, targets ...target) row {
	args := func() [][]byte {
		payload := make([]byte, n)
		must(rand.Read(payload))
		return [][]byte{payload}
	}
	r := row{
		group: string(s), name: byteSize(float64(n)) + " there and back", ops: 1, bytes: 2 * n, targets: targets,
		// Comparing every byte would be timed, and the peers are spared it.
		ours:  overCloister(s, args, echoBytes, func(sent, got []byte) { expect(len(got), n); expect(got[n-1], sent[n-1]) }),
		peers: []contender{overRPC("Echo", args)},
	}
	if n < 4e6 { // gRPC's limit
		r.peers = append(r.peers, overProto(args, wrapperspb.Bytes))
	}
	return r
}

// remoteRows give each contender one other process. Only a node encrypts, and the
// processor time is this process's alone.
func remoteRows() []row {
	pipelined := sized(2000)
	rows := []row{
		process.tinyRow("one tiny task at a time", 1, timesBest(2)),
		process.tinyRow("tiny tasks, pipelined", pipelined, times(4, "Proto.Actor remote")),
		process.queuedRow(pipelined, times(4, "Proto.Actor remote")),
		node.tinyRow("one tiny task at a time", 1),
		node.tinyRow("tiny tasks, pipelined", pipelined, times(2, "Proto.Actor remote")),
		node.queuedRow(pipelined, times(2, "Proto.Actor remote")),
	}
	for _, c := range []struct {
		bytes int
		goal  float64
	}{{100, 2}, {10e3, 1.5}, {1e6, 1.5}, {32e6, 1.5}} {
		n := min(sized(c.bytes), 500e6) // Cloister's limit is 512 MiB
		rows = append(rows, process.echoRow(n, timesBest(c.goal)), node.echoRow(n))
	}
	return rows
}
