package cluster_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

var secret = []byte(strings.Repeat("s", 32))

// A directory is the server of providers that live in memory.
type directory struct {
	mu      sync.Mutex
	members []*provider
	quorum  int // it lists none until there are so many
}

type provider struct {
	directory *directory
	cluster   *protocluster.Cluster
}

func (p *provider) StartClient(*protocluster.Cluster) error { return nil }

func (p *provider) StartMember(c *protocluster.Cluster) error {
	p.directory.mu.Lock()
	defer p.directory.mu.Unlock()
	p.cluster, p.directory.members = c, append(p.directory.members, p)
	p.directory.publish()
	return nil
}

func (p *provider) Shutdown(bool) error {
	p.directory.drop(p.cluster.ActorSystem.Address())
	return nil
}

// drop stops listing a member, and tells all the others.
func (d *directory) drop(address string) (dropped *provider) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.members, func(p *provider) bool { return p.cluster.ActorSystem.Address() == address }); i >= 0 {
		dropped = d.members[i]
		d.members = slices.Delete(d.members, i, i+1)
	}
	d.publish()
	return dropped
}

func (d *directory) publish() {
	if len(d.members) < d.quorum {
		return
	}
	for _, to := range d.members {
		var list protocluster.Members
		for _, p := range d.members {
			host, port, _ := p.cluster.ActorSystem.GetHostPort()
			list = append(list, &protocluster.Member{Id: p.cluster.ActorSystem.ID, Host: host, Port: int32(port)})
		}
		to.cluster.MemberList.UpdateClusterTopology(list)
	}
}

// A stage is one test's cluster.
type stage struct {
	t         *testing.T
	ctx       context.Context
	directory directory
	timeout   time.Duration
	letters   chan actor.DeadLetter
}

func newStage(t *testing.T) *stage {
	return &stage{t: t, ctx: testutil.Start(t), letters: make(chan actor.DeadLetter, 100)}
}

func (s *stage) config(kinds ...cluster.AnyKind) cluster.Config {
	return cluster.Config{
		Name: "test", Provider: &provider{directory: &s.directory}, Secret: secret, Kinds: kinds, Timeout: s.timeout,
		OnDeadLetter: func(letter actor.DeadLetter) {
			select {
			case s.letters <- letter:
			case <-s.t.Context().Done(): // the crash that ends a test leaves any number of Tells in doubt
			}
		},
	}
}

func (s *stage) join(kinds ...cluster.AnyKind) *cluster.Member { return s.joinWith(s.config(kinds...)) }

func (s *stage) joinWith(cfg cluster.Config) *cluster.Member {
	s.t.Helper()
	m, err := cluster.Join(s.ctx, cfg)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { crash(m) })
	return m
}

// crash ends a member with no goodbye.
func crash(m *cluster.Member) {
	cluster.End(m)
	<-m.Done()
}

// eachSide runs a test whose actors are on another member, and again with them on the sender's.
func eachSide(t *testing.T, test func(t *testing.T, s *stage, start func(...cluster.AnyKind) *cluster.Member)) {
	t.Run("remote", func(t *testing.T) {
		s := newStage(t)
		test(t, s, func(kinds ...cluster.AnyKind) *cluster.Member {
			s.join(kinds...)
			return s.join()
		})
	})
	t.Run("local", func(t *testing.T) {
		s := newStage(t)
		test(t, s, s.join)
	})
}

func receive[T any](s *stage, from <-chan T) (v T) {
	s.t.Helper()
	select {
	case v = <-from:
	case <-s.ctx.Done():
		s.t.Fatal("nothing came")
	}
	return v
}

// spawn starts an actor that is of no Kind.
func spawn[M, R any](s *stage, newActor func(context.Context, string) (actor.Actor[M, R], error)) *actor.Ref[M, R] {
	ref, err := actor.Spawn(s.ctx, transfer.Trust(newActor), "", actor.WithoutPinning())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, ref.StopNow(context.Background())) })
	return ref
}

// handling returns a constructor whose actors call receive.
func handling[M, R any](receive func(context.Context, M) (R, error)) func(context.Context, string) (actor.Actor[M, R], error) {
	return transfer.Trust(func(context.Context, string) (actor.Actor[M, R], error) { return actor.Func[M, R](receive), nil })
}

func kindOf[M, R any](name string, receive func(context.Context, M) (R, error), opts ...actor.Option) *cluster.Kind[M, R] {
	return cluster.NewKind(name, handling(receive), append(opts, actor.WithoutPinning())...)
}

// whereabouts has actors that reply with their member's address.
var whereabouts = cluster.NewKind("where", func(ctx context.Context, _ string) (actor.Actor[int, string], error) {
	m := cluster.MemberOf(ctx)
	return actor.Func[int, string](func(context.Context, int) (string, error) { return m.Address(), nil }), nil
}, actor.WithoutPinning())

// idOn returns an id that belongs to owner, in any kind that the same members run as whereabouts.
func (s *stage) idOn(owner *cluster.Member) string {
	for i := 0; ; i++ {
		if id := fmt.Sprint(i); testutil.Must(whereabouts.Ref(owner, id).Ask(s.ctx, 0)) == owner.Address() {
			return id
		}
	}
}

// A watcher passes on what it is told of the Refs that it is sent.
type watcher[M, R any] chan actor.Terminated

func (w watcher[M, R]) Receive(ctx context.Context, ref *actor.Ref[M, R]) (bool, error) {
	return true, actor.Watch(ctx, ref)
}

func (w watcher[M, R]) OnTerminated(_ context.Context, t actor.Terminated) { w <- t }

func watch[M, R any](s *stage, ref *actor.Ref[M, R]) <-chan actor.Terminated {
	w := make(watcher[M, R], 1)
	testutil.Must(spawn(s, func(context.Context, string) (actor.Actor[*actor.Ref[M, R], bool], error) { return w, nil }).Ask(s.ctx, ref))
	return w
}

// A cable carries the connections to one member, and can stop doing so without a word.
type cable struct {
	mu  sync.Mutex
	cut bool
}

func (c *cable) set(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = cut
}

func (c *cable) isCut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cut
}

type cableEnd struct {
	*cable
	io.Writer
}

func (e cableEnd) Write(p []byte) (int, error) {
	if e.isCut() {
		return len(p), nil
	}
	return e.Writer.Write(p)
}

// through has other members reach the one that cfg is for through c.
func (s *stage) through(c *cable, cfg cluster.Config) cluster.Config {
	front := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	cfg.Advertise, cfg.Listen = front.Addr().String(), freeAddress()
	s.t.Cleanup(func() { _ = front.Close() })
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(cableEnd{c, to}, from)
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for in, err := front.Accept(); err == nil; in, err = front.Accept() {
			if out, err := net.Dial("tcp", cfg.Listen); err != nil {
				_ = in.Close()
			} else {
				go carry(in, out)
				go carry(out, in)
			}
		}
	}()
	return cfg
}

func freeAddress() string {
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}
