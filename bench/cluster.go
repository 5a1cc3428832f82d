package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	proto "github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"
	protoremote "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/transport"
)

func init() { register(85, clusterRows) }

// Both clusters have two members. The other process runs an actor that adds up the numbers it
// is sent, and replies with the sum to a request.

// clusterPair has the addresses of the host and of the sender, for the host's process to inherit.
var clusterPair = [2]string{"CLOISTER_BENCH_HOST", "CLOISTER_BENCH_SENDER"}

func clusterTLS() *tls.Config { return must(transport.SecretTLS(make([]byte, transport.MinSecret))) }

// A pairProvider lists those two members. Only the host has a kind.
type pairProvider struct{ protocluster.ClusterProvider }

func (pairProvider) Shutdown(bool) error { return nil }

func (pairProvider) StartMember(c *protocluster.Cluster) error {
	var members protocluster.Members
	for _, name := range clusterPair {
		host, port := splitAddress(os.Getenv(name))
		members = append(members, &protocluster.Member{Id: name, Host: host, Port: int32(port)})
	}
	members[0].Kinds = []string{"adder"}
	c.MemberList.UpdateClusterTopology(members)
	return nil
}

func splitAddress(address string) (string, int) {
	host, port, err := net.SplitHostPort(address)
	check(err)
	return host, must(strconv.Atoi(port))
}

// startHost picks the addresses, and starts the other process.
func startHost(role string) (stop func()) {
	var listeners []net.Listener
	for _, name := range clusterPair {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		check(os.Setenv(name, listener.Addr().String()))
		listeners = append(listeners, listener)
	}
	for _, listener := range listeners {
		check(listener.Close())
	}
	_, stop = startServer(role)
	return stop
}

var adders = cluster.NewKind("adder", func(context.Context, string) (actor.Actor[int64, int64], error) {
	var sum int64
	return actor.Func[int64, int64](func(_ context.Context, n int64) (int64, error) {
		sum += n
		return sum, nil
	}), nil
}, actor.WithoutPinning())

func joinCloister(address string, kinds ...cluster.AnyKind) *cluster.Member {
	return must(cluster.Join(background, cluster.Config{
		Name: "bench", Listen: address, Provider: pairProvider{}, Secret: make([]byte, transport.MinSecret), Kinds: kinds,
	}))
}

func joinProto(name string, kinds ...*protocluster.Kind) *protocluster.Cluster {
	creds := credentials.NewTLS(clusterTLS())
	host, port := splitAddress(os.Getenv(name))
	remoting := protoremote.Configure(host, port, protoremote.WithEndpointWriterQueueSize(protoQueue),
		protoremote.WithServerOptions(grpc.Creds(creds)), protoremote.WithDialOptions(grpc.WithTransportCredentials(creds)))
	system := mailbox.NewSystem()
	system.ID = name
	cfg := protocluster.Configure("bench", pairProvider{}, disthash.New(), remoting, protocluster.WithKinds(kinds...))
	cfg.GossipInterval = time.Hour // it would dial the sender before that has started, and wait seconds to try again
	c := protocluster.New(system, cfg)
	c.StartMember()
	return c
}

// serveCluster makes this process the host. It prints a line when the sender may start.
func serveCluster(cloister bool) {
	if cloister {
		go joinCloister(os.Getenv(clusterPair[0]), adders)
	} else {
		var sum int64
		joinProto(clusterPair[0], protocluster.NewKind("adder", proto.PropsFromFunc(func(c proto.Context) {
			if n, ok := c.Message().(*wrapperspb.Int64Value); ok {
				if sum += n.GetValue(); c.Sender() != nil {
					c.Respond(wrapperspb.Int64(sum))
				}
			}
		})))
	}
	fmt.Println("ready")
}

// clusterRow sends tells messages and then asks requests, and waits for the replies.
func clusterRow(name string, tells, asks int, goal float64) row {
	ours := contender{"Cloister", func() (func(), func()) {
		stop := startHost("cluster")
		m := joinCloister(os.Getenv(clusterPair[1]))
		ref, futures, sum := adders.Ref(m, "a"), make([]*future.Future[int64], asks-1), int64(0)
		return func() {
			for range tells {
				check(ref.Tell(background, 1))
			}
			for i := range futures {
				futures[i] = must(ref.Request(background, 1))
			}
			sum += int64(tells + asks)
			expect(must(ref.Ask(background, 1)), sum)
			for _, f := range futures {
				must(f.Await(background))
			}
		}, func() { check(m.Leave(background)); stop() }
	}}
	grains := contender{"Proto.Actor grains", func() (func(), func()) {
		stop := startHost("grains")
		c := joinProto(clusterPair[1])
		root, pid, futures, sum := c.ActorSystem.Root, c.Get("a", "adder"), make([]*proto.Future, asks-1), int64(0)
		return func() {
				for range tells {
					root.Send(pid, wrapperspb.Int64(1))
				}
				for i := range futures {
					futures[i] = root.RequestFuture(pid, wrapperspb.Int64(1), time.Minute)
				}
				sum += int64(tells + asks)
				expect(must(c.Request("a", "adder", wrapperspb.Int64(1))).(*wrapperspb.Int64Value).GetValue(), sum)
				for _, f := range futures {
					must(f.Result())
				}
			}, func() {
				c.ActorSystem.EventStream.Publish(&protoremote.EndpointTerminatedEvent{Address: pid.GetAddress()})
				stop()
				c.Gossip.Shutdown()
				c.Remote.Shutdown(false)
			}
	}}
	return row{
		group: "Cluster", name: name, ops: tells + asks, latency: tells+asks == 1,
		ours: ours, peers: []contender{grains}, targets: []target{timesBest(goal)},
	}
}

func clusterRows() []row {
	n := sized(5000)
	return []row{
		clusterRow("Ask, one at a time", 0, 1, 1),
		clusterRow("requests, pipelined", 0, n, 2),
		clusterRow("Tell, pipelined", n-1, 1, 2),
	}
}
