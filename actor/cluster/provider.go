package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	proto "github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	protoremote "github.com/asynkron/protoactor-go/remote"

	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/supervision"
)

// A provider is the Proto.Actor side of a member: its ClusterProvider, which reports to a
// MemberList. Proto.Actor's remoting and gossip are not started; docs/cluster.md says why.
type provider struct {
	started atomic.Bool
	stopped chan struct{}
}

// startProvider has m told of each change of membership, until m ends. A provider's methods
// take no context and may never return, so they have a goroutine of their own.
func startProvider(m *Member) *provider {
	system := proto.NewActorSystem(proto.WithLoggerFactory(func(*proto.ActorSystem) *slog.Logger {
		return slog.New(warnings{slog.Default().Handler()})
	}))
	system.ProcessRegistry.Address = m.Address() // which providers publish
	remoting := protoremote.Configure(protoHostPort(system))
	c := protocluster.New(system, protocluster.Configure(m.cfg.Name, m.cfg.Provider, nil, remoting))
	c.Remote = protoremote.NewRemote(system, remoting) // it keeps the list of members that have left
	system.EventStream.Subscribe(func(event any) {
		if topology, ok := event.(*protocluster.ClusterTopology); ok {
			m.setListed(addressesOf(topology.Members, m.cfg.Name))
		}
	})

	p := &provider{stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		defer system.Shutdown()
		if err := guard(func() error { return m.cfg.Provider.StartMember(c) }); err != nil {
			m.end(fmt.Errorf("the provider did not start: %w", err))
			return
		}
		p.started.Store(true)
		<-m.ctx.Done()
		if err := guard(func() error { return m.cfg.Provider.Shutdown(true) }); err != nil {
			slog.Warn("cloister: the cluster's provider did not shut down", "member", m.Address(), "error", err)
		}
	}()
	return p
}

func protoHostPort(system *proto.ActorSystem) (host string, port int) {
	host, port, _ = system.GetHostPort() // Config.address has checked it
	return host, port
}

// addressesOf returns the set of the members' addresses. It leaves out those of other
// clusters, which etcd's provider lists too if their names start with this one's.
func addressesOf(members []*protocluster.Member, cluster string) map[string]bool {
	addresses := map[string]bool{}
	for _, member := range members {
		if name, _, named := strings.Cut(member.Id, "@"); !named || name == cluster || !strings.HasPrefix(name, cluster) {
			addresses[net.JoinHostPort(member.Host, strconv.Itoa(int(member.Port)))] = true
		}
	}
	return addresses
}

// guard calls code that is not Cloister's, and returns a panic as an error.
func guard(fn func() error) (err error) {
	fault.Run(func() { err = fn() }, func(ex *supervision.RemoteException) { err = ex })
	return err
}

// warnings passes on only the warnings and errors among Proto.Actor's log records.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
