package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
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

func startProtoRemote() *protoremote.Remote {
	r := protoremote.NewRemote(protoSystem(), protoremote.Configure("127.0.0.1", 0, protoremote.WithEndpointWriterQueueSize(4096)))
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
			if n, ok := c.Message().(*wrapperspb.Int64Value); ok {
				c.Respond(wrapperspb.Int64(int64(burn(int(n.GetValue())))))
			}
		}), "burn"))
		fmt.Println(protoSystem().Address())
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

func overCloister[A, R any](node bool, args func() []A, fn func(context.Context, A) (R, error)) contender {
	return contender{"Cloister", func() (func(), func()) {
		var p *threadpool.Pool
		stop := func() {}
		if node {
			var addr string
			addr, stop = startServer("node")
			p = must(remote.Dial(background, []string{addr}, nodeSecret))
		} else {
			p = must(remote.Processes(background, 1))
		}
		args := args()
		futures := make([]*future.Future[R], len(args))
		return func() {
			for i, arg := range args {
				futures[i] = must(threadpool.Submit(background, p, fn, arg))
			}
			for _, f := range futures {
				must(f.Await(background))
			}
		}, func() { p.Close(); stop() }
	}}
}

func overRPC[A any](method string, args func() []A) contender {
	return contender{"gob over net/rpc", func() (func(), func()) {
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

func overProto(n int) contender {
	return contender{"Proto.Actor remote", func() (func(), func()) {
		addr, stop := startServer("proto")
		r, system := startProtoRemote(), protoSystem()
		pid, futures := proto.NewPID(addr, "burn"), make([]*proto.Future, n)
		return func() {
				for i := range futures {
					futures[i] = system.Root.RequestFuture(pid, wrapperspb.Int64(0), time.Minute)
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

// remoteRows give each contender one other process. Only Cloister encrypts, and the
// processor time is this process's alone.
func remoteRows() (rows []row) {
	tiny := func(name string, node bool, n int, targets ...target) row {
		args := func() []int { return slices.Repeat([]int{0}, n) }
		return row{
			group: "Remote", name: name, ops: n, latency: n == 1, targets: targets,
			ours: overCloister(node, args, burnTask), peers: []contender{overProto(n), overRPC("Burn", args)},
		}
	}
	rows = []row{
		tiny("tiny tasks to a process, pipelined", false, 2000, times(2, "Proto.Actor remote")),
		tiny("one tiny task at a time to a process", false, 1),
		tiny("tiny tasks to a node", true, 100),
	}
	for _, mb := range []int{1, 32} {
		args := sync.OnceValue(func() [][]byte { return [][]byte{make([]byte, mb*1e6)} })
		rows = append(rows, row{
			group: "Remote", name: fmt.Sprint(mb, " MB to a process and back, per MB"), ops: 2 * mb, perMB: true,
			ours: overCloister(false, args, echoBytes), peers: []contender{overRPC("Echo", args)},
		})
	}
	return rows
}
