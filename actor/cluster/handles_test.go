package cluster_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
)

type counter = *actor.Ref[int, int]

func TestARefTravelsAndComesHomeAsItself(t *testing.T) {
	s := newStage(t)
	arrived := make(chan counter, 1)
	keepers := kindOf("keeper", func(_ context.Context, ref counter) (counter, error) {
		arrived <- ref
		return ref, nil
	})
	counters := cluster.NewKind("counter", newCounter)
	a, b, c := s.join(counters), s.join(keepers), s.join()

	for _, ref := range []counter{counters.Ref(a, "x"), spawn(s, newCounter)} {
		assert.Same(t, ref, testutil.Must(keepers.Ref(a, "k").Ask(s.ctx, ref)))
		onB := receive(s, arrived)
		assert.NotSame(t, ref, onB)
		onC := testutil.Must(keepers.Ref(c, "k").Ask(s.ctx, onB))
		assert.Same(t, onB, receive(s, arrived))
		for i, via := range []counter{ref, onB, onC} {
			assert.Equal(t, i+1, testutil.Must(via.Ask(s.ctx, 1)))
		}
	}
	assert.Nil(t, testutil.Must(keepers.Ref(b, "k").Ask(s.ctx, nil)))
}

func TestARefToAPlainActorEndsWithIt(t *testing.T) {
	s := newStage(t)
	makers := kindOf("maker", func(ctx context.Context, _ int) (counter, error) { return actor.Spawn(ctx, newCounter, "") })
	host := s.join(makers)
	maker := makers.Ref(s.join(), "m")

	stopped := testutil.Must(maker.Ask(s.ctx, 0))
	told := watch(s, stopped)
	require.NoError(t, stopped.Stop(s.ctx))
	assert.NoError(t, receive(s, told).Cause)
	assert.ErrorIs(t, stopped.Tell(s.ctx, 1), actor.ErrStopped)
	receive(s, stopped.Done())
	assert.NoError(t, stopped.Stop(s.ctx))

	unwatched := testutil.Must(maker.Ask(s.ctx, 0))
	require.NoError(t, maker.Stop(s.ctx))
	_, err := unwatched.Ask(s.ctx, 1)
	assert.ErrorIs(t, err, actor.ErrStopped)

	lost := testutil.Must(maker.Ask(s.ctx, 0))
	told = watch(s, lost)
	crash(host)
	assert.ErrorIs(t, receive(s, told).Cause, cluster.ErrMemberLost)
	_, err = lost.Ask(s.ctx, 1)
	assert.ErrorIs(t, err, actor.ErrStopped)
}

type job struct {
	What  string
	Reply *actor.Reply[string]
}

func TestAReplyTravels(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start starter) {
		kept := make(chan job, 1)
		workers := kindOf("worker", func(_ context.Context, j job) (int, error) {
			switch j.What {
			case "complete":
				return 0, j.Reply.Complete("done")
			case "fail":
				return 0, j.Reply.Fail(io.EOF)
			}
			kept <- j
			return 0, nil
		})
		worker := workers.Ref(start(workers), "w")
		front := spawn(s, handling(func(ctx context.Context, what string) (string, error) {
			reply := testutil.Must(actor.Defer[string](ctx))
			if err := worker.Tell(ctx, job{what, reply}); err != nil {
				return "", reply.Fail(err)
			}
			return "", nil
		}))

		assert.Equal(t, "done", testutil.Must(front.Ask(s.ctx, "complete")))
		_, err := front.Ask(s.ctx, "fail")
		assert.ErrorIs(t, err, io.EOF)
		_, err = front.Ask(s.ctx, string(make([]byte, cluster.MaxMessageSize)))
		assert.ErrorIs(t, err, cluster.ErrTooLarge)

		abandoned := testutil.Must(front.Request(s.ctx, "keep"))
		j := receive(s, kept)
		require.NoError(t, worker.Stop(s.ctx))
		_, err = abandoned.Await(s.ctx)
		assert.ErrorIs(t, err, future.ErrAbandoned)
		assert.ErrorIs(t, j.Reply.Complete("late"), future.ErrCompleted)

		outlasting := testutil.Must(front.Request(s.ctx, "keep"))
		j = receive(s, kept)
		require.NoError(t, front.Stop(s.ctx))
		require.NoError(t, j.Reply.Complete("after its sender stopped"))
		assert.Equal(t, "after its sender stopped", testutil.Must(outlasting.Await(s.ctx)))
	})
}

func TestForwardAndDeferCrossMembers(t *testing.T) {
	s := newStage(t)
	replies := make(chan *actor.Reply[string], 1)
	back := kindOf("back", func(ctx context.Context, _ int) (string, error) {
		replies <- testutil.Must(actor.Defer[string](ctx))
		return "", nil
	})
	var middle *cluster.Member
	front := kindOf("front", func(ctx context.Context, n int) (string, error) {
		return "", actor.Forward(ctx, back.Ref(middle, "b"), n)
	})
	last := s.join(back)
	middle = s.join(front)
	ref := front.Ref(s.join(), "f")

	answered := testutil.Must(ref.Request(s.ctx, 1))
	require.NoError(t, receive(s, replies).Complete("from the back"))
	assert.Equal(t, "from the back", testutil.Must(answered.Await(s.ctx)))

	canceled := testutil.Must(ref.Request(s.ctx, 2))
	reply := receive(s, replies)
	canceled.Cancel()
	testutil.Until(t, "the Reply knows", reply.IsCompleted)

	lost := testutil.Must(ref.Request(s.ctx, 3))
	reply = receive(s, replies)
	crash(last)
	_, err := lost.Await(s.ctx)
	assert.ErrorIs(t, err, cluster.ErrMemberLost)
	assert.True(t, reply.IsCompleted())
}

func TestTheErrorOfAReplyThatNobodyWantsMayBeSentOn(t *testing.T) {
	s := newStage(t)
	failer := kindOf("failer", func(_ context.Context, r *actor.Reply[int]) (int, error) {
		if r == nil {
			return 7, nil
		}
		return 0, r.Fail(errors.New("unwanted"))
	})
	s.join(failer)
	ref, heard := failer.Ref(s.join(), "a"), make(chan int)
	front := testutil.Must(actor.Spawn(s.ctx, handling(func(ctx context.Context, _ int) (int, error) {
		return 0, ref.Tell(ctx, testutil.Must(actor.Defer[int](ctx)))
	}), "", actor.WithErrorHandler(func(error) { heard <- testutil.Must(ref.Ask(s.ctx, nil)) })))
	require.NoError(t, front.Tell(s.ctx, 0))
	assert.Equal(t, 7, receive(s, heard))
	require.NoError(t, front.Stop(s.ctx))
}
