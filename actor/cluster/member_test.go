package cluster_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

// A ledger is what all the instances of one id have in common.
type ledger struct{ instances, last atomic.Int64 }

type clerk struct {
	t *testing.T
	*ledger
}

func (c clerk) Receive(_ context.Context, n int64) (int64, error) {
	assert.Equal(c.t, n-1, c.last.Swap(n), "a message was lost, repeated or out of order")
	return n, nil
}

func (c clerk) OnStop(context.Context, error) { c.instances.Add(-1) }

func TestMembersComeAndGoUnderLoad(t *testing.T) {
	s := newStage(t)
	ledgers := map[string]*ledger{}
	for id := range 12 {
		ledgers[fmt.Sprint(id)] = new(ledger)
	}
	clerks := cluster.NewKind("clerk", transfer.Trust(func(_ context.Context, id string) (actor.Actor[int64, int64], error) {
		assert.EqualValues(t, 1, ledgers[id].instances.Add(1), "two instances of one id")
		return clerk{t, ledgers[id]}, nil
	}), actor.WithoutPinning(), actor.WithMailboxSize(16))
	hosts := []*cluster.Member{s.join(clerks), s.join(clerks)}
	sender := s.join(clerks)

	var senders sync.WaitGroup
	var enough atomic.Bool
	for id, ledger := range ledgers {
		senders.Go(func() {
			n := int64(1)
			for ; !enough.Load(); n++ {
				assert.NoError(t, clerks.Ref(sender, id).Tell(s.ctx, n))
				if n%50 == 0 {
					n++
					assert.Equal(t, n, testutil.Must(clerks.Ref(sender, id).Ask(s.ctx, n)))
				}
			}
			testutil.Must(clerks.Ref(sender, id).Ask(s.ctx, n))
			assert.Equal(t, n, ledger.last.Load())
		})
	}
	for range 6 {
		hosts = append(hosts, s.join(clerks))
		require.NoError(t, hosts[0].Leave(s.ctx))
		hosts = hosts[1:]
	}
	enough.Store(true)
	senders.Wait()
	assert.Empty(t, s.letters)
}

func TestMembersThatStartTogetherFindEachOther(t *testing.T) {
	s := newStage(t)
	var joiners sync.WaitGroup
	s.directory.quorum = 4
	for range s.directory.quorum {
		joiners.Go(func() { assert.Len(t, s.join().Members(), 4) })
	}
	joiners.Wait()
}

// gated returns a kind whose actors say when they have a positive message, and then wait.
func gated() (kind *cluster.Kind[int, int], entered <-chan int, gate chan struct{}) {
	in, gate := make(chan int, 100), make(chan struct{})
	return kindOf("gated", func(ctx context.Context, n int) (int, error) {
		if n > 0 {
			in <- n
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return n, nil
	}, actor.WithDeadLetterHandler(func(actor.DeadLetter) {})), in, gate
}

func TestLeaveDrainsFirst(t *testing.T) {
	s := newStage(t)
	kind, entered, gate := gated()
	leaver, stayer := s.join(kind, whereabouts), s.join(kind, whereabouts)
	ref := kind.Ref(stayer, s.idOn(leaver))
	told := watch(s, ref)
	accepted := testutil.Must(ref.Request(s.ctx, 1))
	receive(s, entered)

	outcome := make(chan error)
	go func() { outcome <- leaver.Leave(s.ctx) }()
	testutil.Until(t, "it is leaving", func() bool { return len(stayer.Members()) == 1 })
	later := testutil.Must(ref.Request(s.ctx, 2))
	assert.Equal(t, 0, testutil.Must(kind.Ref(stayer, "another").Ask(s.ctx, 0)), "other actors go on")
	assert.Empty(t, entered, "the next instance waits for this one")

	close(gate)
	require.NoError(t, receive(s, outcome))
	assert.Equal(t, 1, testutil.Must(accepted.Await(s.ctx)))
	assert.Equal(t, 2, testutil.Must(later.Await(s.ctx)))
	assert.NoError(t, receive(s, told).Cause)
	assert.NoError(t, leaver.Leave(s.ctx))
	assert.ErrorIs(t, kind.Ref(leaver, "a").Tell(s.ctx, 0), cluster.ErrUnavailable)
}

func TestAHandoverWaitsForWhatAnActorHasLeftUnfinished(t *testing.T) {
	s := newStage(t)
	s.timeout = 20 * time.Second
	loaded, loading := future.New[int]()
	stashed := make(chan struct{}, 1)
	kind := cluster.NewKind("loader", transfer.Trust(func(ctx context.Context, _ string) (actor.Actor[string, int], error) {
		value := 0
		return actor.Func[string, int](func(ctx context.Context, msg string) (int, error) {
				switch {
				case value != 0:
					return value, nil
				case msg == "stash":
					stashed <- struct{}{}
					return 0, actor.Stash(ctx)
				}
				reply := testutil.Must(actor.Defer[int](ctx))
				go func() { assert.NoError(t, reply.Complete(testutil.Must(loaded.Await(s.ctx)))) }()
				return 0, nil
			}), actor.Reenter(ctx, loaded, func(ctx context.Context, v int, _ error) {
				value = v
				assert.NoError(t, actor.UnstashAll(ctx))
			})
	}), actor.WithoutPinning())
	leaver, client := s.join(kind, whereabouts), s.join()
	ref := kind.Ref(client, "a")
	asks := []*future.Future[int]{testutil.Must(ref.Request(s.ctx, "defer")), testutil.Must(ref.Request(s.ctx, "stash"))}
	receive(s, stashed)

	left := s.handOver(leaver, client, kind)
	require.NoError(t, loading.Complete(7))
	assert.Equal(t, []int{7, 7}, testutil.Must(future.All(s.ctx, asks...)))
	require.NoError(t, receive(s, left))
}

func TestLeaveDoesNotWaitForAHandlerThatAsksTheLeaver(t *testing.T) {
	s := newStage(t)
	proceed, answered := make(chan struct{}), make(chan error, 1)
	kind := kindOf("k", func(ctx context.Context, back *actor.Ref[int, int]) (int, error) {
		<-proceed
		_, err := back.Ask(ctx, 1)
		answered <- err
		return 0, nil
	})
	s.join(kind, whereabouts)
	leaver := s.join()
	require.NoError(t, kind.Ref(leaver, "a").Tell(s.ctx, spawn(s, newCounter)))
	left := make(chan error)
	go func() { left <- leaver.Leave(s.ctx) }()
	testutil.Until(t, "it is leaving", func() bool { return whereabouts.Ref(leaver, "b").Tell(s.ctx, 0) != nil })
	close(proceed)
	require.ErrorIs(t, receive(s, answered), cluster.ErrUnavailable)
	require.NoError(t, receive(s, left))
}

func TestAChildCanReportWhileItsParentIsHandedOver(t *testing.T) {
	s := newStage(t)
	s.timeout = 20 * time.Second
	proceed, deferred := make(chan struct{}), make(chan struct{})
	kind := cluster.NewKind("parent", transfer.Trust(func(ctx context.Context, _ string) (actor.Actor[int, int], error) {
		self := testutil.Must(actor.Self[int, int](ctx))
		child, err := actor.Spawn(ctx, handling(func(ctx context.Context, n int) (int, error) {
			<-proceed
			return 0, self.Tell(ctx, n+1)
		}), "", actor.WithoutPinning())
		var reply *actor.Reply[int]
		return actor.Func[int, int](func(ctx context.Context, n int) (int, error) {
			switch n {
			case 0:
				reply = testutil.Must(actor.Defer[int](ctx))
				close(deferred)
			case 5:
				return 0, reply.Complete(n)
			}
			return 0, child.Tell(ctx, n)
		}), err
	}), actor.WithoutPinning())
	leaver, client := s.join(kind, whereabouts), s.join()
	ask := testutil.Must(kind.Ref(client, "a").Request(s.ctx, 0))
	receive(s, deferred)
	left := s.handOver(leaver, client, kind)
	close(proceed)
	assert.Equal(t, 5, testutil.Must(ask.Await(s.ctx)))
	require.NoError(t, receive(s, left))
}

// handOver has leaver, which runs kind and whereabouts, begin to leave them to a new member.
func (s *stage) handOver(leaver, client *cluster.Member, kind cluster.AnyKind) <-chan error {
	heir := s.join(kind, whereabouts)
	id, left := s.idOn(leaver), make(chan error, 1)
	go func() { left <- leaver.Leave(s.ctx) }()
	testutil.Until(s.t, "the handover has begun", func() bool { return testutil.Must(whereabouts.Ref(client, id).Ask(s.ctx, 0)) == heir.Address() })
	return left
}

func TestLeaveGivesUpWithItsContext(t *testing.T) {
	s := newStage(t)
	kind, entered, _ := gated()
	leaver := s.join(kind)
	pending := testutil.Must(kind.Ref(s.join(), "a").Request(s.ctx, 1))
	receive(s, entered)
	brief, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, leaver.Leave(brief), context.DeadlineExceeded)
	_, err := pending.Await(s.ctx)
	assert.ErrorIs(t, err, cluster.ErrMemberLost)
}

func TestWhenAMemberDies(t *testing.T) {
	s := newStage(t)
	kind, entered, _ := gated()
	victim, survivor := s.join(kind, whereabouts), s.join(kind, whereabouts)
	ref := kind.Ref(survivor, s.idOn(victim))
	told := watch(s, ref)
	pending := testutil.Must(ref.Request(s.ctx, 1))
	require.NoError(t, ref.Tell(s.ctx, 2))
	receive(s, entered)

	crash(victim)
	_, err := pending.Await(s.ctx)
	assert.ErrorIs(t, err, cluster.ErrMemberLost)
	letter := receive(s, s.letters)
	assert.Equal(t, 2, letter.Message)
	assert.ErrorIs(t, letter.Reason, cluster.ErrMemberLost)
	assert.ErrorIs(t, receive(s, told).Cause, cluster.ErrMemberLost)
	assert.Equal(t, 0, testutil.Must(ref.Ask(s.ctx, 0)))
	if len(entered) > 0 {
		assert.Equal(t, 2, <-entered, "the victim may have got as far as the message in doubt")
	}
	assert.Empty(t, entered, "nothing was sent again")
}

func TestSilence(t *testing.T) {
	testutil.CaptureLog(t)
	s := newStage(t)
	s.timeout = 1500 * time.Millisecond
	kind, entered, _ := gated()
	var network cable
	far, near := s.joinWith(s.through(&network, s.config(kind))), s.joinWith(s.through(&network, s.config()))
	ref := kind.Ref(near, "a")
	lose := func() {
		pending := testutil.Must(ref.Request(s.ctx, 1))
		receive(s, entered)
		network.set(true)
		_, err := pending.Await(s.ctx)
		require.ErrorIs(t, err, cluster.ErrMemberLost)
	}

	lose()
	network.set(false)
	assert.Equal(t, 0, testutil.Must(ref.Ask(s.ctx, 0)), "a short break heals")

	lose()
	_, err := ref.Ask(s.ctx, 0)
	assert.ErrorIs(t, err, cluster.ErrUnavailable)
	select { // one of them gives up, which the provider then tells the other
	case <-far.Done():
		assert.ErrorIs(t, far.Err(), cluster.ErrEvicted)
	case <-near.Done():
		assert.ErrorIs(t, near.Err(), cluster.ErrEvicted)
	case <-s.ctx.Done():
		t.Fatal("both serve on alone")
	}
}

type stopHook chan error

func (stopHook) Receive(context.Context, int) (int, error) { return 0, nil }
func (h stopHook) OnStop(_ context.Context, cause error)   { h <- cause }

func TestAnEvictedMemberStopsItsActors(t *testing.T) {
	for name, evict := range map[string]func(*stage, *cluster.Member){
		"told by a peer": func(s *stage, m *cluster.Member) {
			s.join()
			s.directory.drop(m.Address())
		},
		"told by the provider": func(s *stage, m *cluster.Member) {
			s.directory.drop(m.Address()).cluster.MemberList.UpdateClusterTopology(protocluster.Members{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, s, stopped := testutil.CaptureLog(t), newStage(t), make(stopHook, 1)
			kind := cluster.NewKind("k", transfer.Trust(func(context.Context, string) (actor.Actor[int, int], error) { return stopped, nil }))
			m := s.join(kind)
			testutil.Must(kind.Ref(m, "a").Ask(s.ctx, 0))

			evict(s, m)
			receive(s, m.Done())
			assert.ErrorIs(t, m.Err(), cluster.ErrEvicted)
			assert.ErrorIs(t, receive(s, stopped), cluster.ErrEvicted)
			assert.ErrorIs(t, kind.Ref(m, "a").Tell(s.ctx, 0), cluster.ErrEvicted)
			assert.ErrorIs(t, m.Leave(s.ctx), cluster.ErrEvicted)
			assert.Contains(t, log.String(), "evicted")
		})
	}
}

func TestAMemberCanComeBackAtItsAddress(t *testing.T) {
	s := newStage(t)
	first, other := s.join(whereabouts), s.join(whereabouts)
	id := s.idOn(first)
	require.NoError(t, first.Leave(s.ctx))
	cfg := s.config(whereabouts)
	cfg.Listen = first.Address()
	s.joinWith(cfg)
	assert.Equal(t, first.Address(), testutil.Must(whereabouts.Ref(other, id).Ask(s.ctx, 0)))
}

func square(_ context.Context, n int) (int, error) { return n * n, nil }

func TestAPoolFindsItsNodes(t *testing.T) {
	remote.Register("square", square)
	s := newStage(t)
	workers := testutil.Must(threadpool.New(1))
	defer workers.Close()
	cfg := s.config()
	serving, stop := context.WithCancel(s.ctx)
	defer stop()
	listening := make(chan string, 1)
	onListen := remote.WithOnListen(func(a net.Addr) { listening <- a.String() })
	go func() {
		assert.NoError(t, remote.Serve(serving, "127.0.0.1:0", workers, remote.WithSecret(secret), onListen))
	}()
	cfg.Node = receive(s, listening)
	host, m := s.joinWith(cfg), s.join()

	var pool *threadpool.Pool
	testutil.Until(t, "the node is listening", func() bool {
		var err error
		pool, err = remote.Dial(s.ctx, nil, remote.WithSecret(secret), remote.WithDiscovery(time.Second, m.Nodes))
		return err == nil
	})
	defer pool.Close()
	assert.Equal(t, 49, testutil.Must(testutil.Must(threadpool.Submit(s.ctx, pool, square, 7)).Await(s.ctx)))
	require.NoError(t, host.Leave(s.ctx))
	assert.Empty(t, testutil.Must(m.Nodes(s.ctx)))
}
