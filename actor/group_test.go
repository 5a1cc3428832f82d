package actor_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestAGroupSpreadsActorsAndEachStaysPut(t *testing.T) {
	s := newStage(t, 3)
	load := map[int]int{}
	for range 30 {
		r := s.spawn(hooks{})
		id := s.ask(r, threadID)
		s.tell(r, explode)
		assert.Equal(t, id, s.ask(r, threadID))
		load[id]++
	}
	require.Len(t, load, 3)
	for _, n := range load {
		assert.Equal(t, 10, n)
	}
}

func TestABusyActorGivesItsNeighbourATurn(t *testing.T) {
	s := newStage(t, 1)
	busy := s.spawn(hooks{})
	var forever order
	forever = do(func(context.Context) error { _ = busy.TryTell(forever); return nil })
	s.tell(busy, forever)
	assert.Equal(t, 1, s.ask(s.spawn(hooks{}), count))
}

func TestAGoexitSparesTheNeighbours(t *testing.T) {
	s := newStage(t, 1)
	good, bad := s.spawn(hooks{}), s.spawn(hooks{})
	id := s.ask(good, threadID)
	for i := 1; i <= 3; i++ {
		require.ErrorContains(t, s.askErr(bad, failing(runtime.Goexit)), "Goexit")
		assert.Equal(t, i, s.ask(good, transfer.Trust(func(ctx context.Context, p *puppet) (int, error) {
			_, err := bad.Ask(ctx, failing(runtime.Goexit))
			assert.ErrorContains(t, err, "Goexit")
			return count(ctx, p)
		})))
	}

	// And one that is waiting when the stack that it started from exits.
	gate, open := future.New[int]()
	exit := s.request(bad, do(func(ctx context.Context) error { _, _ = gate.Await(ctx); runtime.Goexit(); return nil }))
	release := s.hold(good)
	require.NoError(t, open.Complete(0))
	_, err := exit.Await(s.ctx)
	require.ErrorContains(t, err, "Goexit")
	release()
	assert.Equal(t, 4, s.ask(good, count))
	assert.Equal(t, id, s.ask(good, threadID))
}

func TestEachActorOfAThreadHasItsOwnLocal(t *testing.T) {
	s := newStage(t, 1)
	local := actor.NewLocal[int](nil)
	bump := transfer.Trust(func(ctx context.Context, _ *puppet) (int, error) {
		n := testutil.Must(local.Get(ctx)) + 1
		return n, local.Set(ctx, n)
	})
	a, b := s.spawn(hooks{}), s.spawn(hooks{})
	s.ask(a, bump)
	assert.Equal(t, 2, s.ask(a, transfer.Trust(func(ctx context.Context, p *puppet) (int, error) {
		assert.Equal(t, 1, testutil.Must(b.Ask(ctx, bump)))
		return bump(ctx, p)
	})))
}

func TestClosingAGroup(t *testing.T) {
	s := newStage(t, 0)
	g := testutil.Must(actor.NewGroup(1))
	s.home = actor.WithGroup(g)
	r := s.spawn(hooks{})
	id := s.ask(r, threadID)
	release := s.hold(r)
	s.tell(r, do(g.Close))
	last := s.request(r, count)
	release()
	require.NoError(t, g.Close(s.ctx))
	assert.Equal(t, 1, testutil.Must(last.Await(s.ctx)))
	testutil.ThreadsEnd(t, uint64(id))
	_, err := s.spawnUnder(s.ctx, hooks{})
	require.ErrorContains(t, err, "group is closed")
	_, err = actor.NewGroup(-1)
	require.ErrorContains(t, err, "-1 threads")
}

func TestADroppedGroupGivesItsThreadsBack(t *testing.T) {
	s := newStage(t, 0)
	r := s.spawn(hooks{}, actor.WithGroup(testutil.Must(actor.NewGroup(1))))
	id := s.ask(r, threadID)
	testutil.Heap()
	assert.Equal(t, 1, s.ask(r, count), "not while an actor lives there")
	require.NoError(t, r.Stop(s.ctx))
	testutil.ThreadsEnd(t, uint64(id))
}

type idler struct{}

func (idler) Receive(_ context.Context, n int) (int, error) { return n, nil }

func newIdler(context.Context, int) (actor.Actor[int, int], error) { return idler{}, nil }

func TestAReceiverOnABusyThreadHoldsUpNoOther(t *testing.T) {
	s := newStage(t, 1)
	ch := testutil.Must(transfer.NewChannel[int](1))
	recv := func(ctx context.Context) error { _, err := ch.Recv(ctx); return err }
	waiting, hog := s.spawn(hooks{}), s.spawn(hooks{})
	var entered testutil.Trail[bool]
	s.tell(waiting, do(func(ctx context.Context) error { entered.Add(true); return recv(ctx) }))
	entered.Await(t, 1)
	outsider := inBackground(func() error { return errors.Join(recv(s.ctx), recv(s.ctx)) })
	s.tell(hog, do(func(context.Context) error { entered.Add(true); <-outsider.Done(); return nil }))
	entered.Await(t, 2)
	for range 3 {
		require.NoError(t, ch.Send(s.ctx, 0))
	}
	testutil.Must(outsider.Await(s.ctx))
}

func TestClosingAGroupWhoseParentWaitsForTheCaller(t *testing.T) {
	s := newStage(t, 0)
	for range 10 { // the residents come in no fixed order
		g := testutil.Must(actor.NewGroup(1))
		closer, parent := s.spawn(hooks{}), s.spawn(hooks{}, actor.WithGroup(g))
		for range 10 {
			s.child(parent, hooks{}, actor.WithGroup(g))
		}
		s.ask(parent, asking(closer, do(g.Close)))
		require.NoError(t, g.Close(s.ctx))
	}
}

func TestClosingAGroupWhosePinnedPropsWaitForTheCaller(t *testing.T) {
	s := newStage(t, 0)
	g, closer, system := testutil.Must(actor.NewGroup(1)), s.spawn(hooks{}), mailbox.NewSystem()
	var errs testutil.Trail[error]
	system.Root.Spawn(testutil.Must(actor.PinProps(proto.PropsFromFunc(func(c proto.Context) {
		if _, ok := c.Message().(*proto.Started); ok {
			_, err := closer.Ask(s.ctx, do(g.Close))
			errs.Add(err)
		}
	}), actor.WithGroup(g))))
	require.NoError(t, errs.Await(t, 1)[0])
	require.NoError(t, g.Close(s.ctx))
}
