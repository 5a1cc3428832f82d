package actor_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestEachSubscriberGetsItsOwnCopy(t *testing.T) {
	eachHome(t, func(s stage) {
		topic := actor.NewTopic[[]int]()
		assert.Same(s, topic, testutil.Must(transfer.Copy(topic)))
		var got testutil.Trail[int]
		bump := func(_ context.Context, msg []int) (int, error) { msg[0]++; got.Add(msg[0]); return 0, nil }
		a, b, c := serve(s, bump), serve(s, bump), serve(s, bump)
		cancel := testutil.Must(actor.Subscribe(topic, a))
		for _, r := range []*actor.Ref[[]int, int]{a, b, c} {
			testutil.Must(actor.Subscribe(topic, r))
		}
		require.NoError(s, topic.Publish(s.ctx, []int{1}))
		assert.Equal(s, []int{2, 2, 2}, got.Await(s, 3))

		cancel()
		require.NoError(s, b.Stop(s.ctx))
		require.NoError(s, topic.Publish(s.ctx, []int{5}))
		require.NoError(s, a.Stop(s.ctx))
		require.NoError(s, c.Stop(s.ctx))
		assert.Equal(s, []int{2, 2, 2, 6}, got.All())
		testutil.Until(s, "those that stopped are dropped", func() bool { return topic.Len() == 0 })
		_, err := actor.Subscribe(topic, b)
		require.ErrorIs(s, err, actor.ErrStopped)
	})
}

func TestAFullSubscriberHoldsUpTheRestOnlyOnce(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		var dead testutil.Trail[actor.DeadLetter]
		topic := actor.NewTopic[order]()
		stuck := s.spawn(hooks{}, actor.WithMailboxSize(2), actor.WithName("stuck"), actor.WithDeadLetterHandler(dead.Add))
		healthy := s.spawn(hooks{})
		testutil.Must(actor.Subscribe(topic, stuck))
		testutil.Must(actor.Subscribe(topic, healthy))
		release, begun := s.hold(stuck), time.Now()
		for i := range 10 {
			if err := topic.Publish(s.ctx, count); i < 2 {
				require.NoError(s, err)
			} else {
				require.ErrorIs(s, err, actor.ErrMailboxFull)
				require.ErrorContains(s, err, "stuck")
			}
		}
		assert.Equal(s, time.Second, time.Since(begun))
		assert.Equal(s, 8, dead.Len())
		assert.Equal(s, 11, s.ask(healthy, count))

		release()
		assert.Equal(s, 3, s.ask(stuck, count))
		for range 20 {
			require.NoError(s, topic.Publish(s.ctx, failing(func() { time.Sleep(100 * time.Millisecond) })), "a slow one loses nothing")
		}
	})
}

func TestATopicRefusesBadInput(t *testing.T) {
	s := unpinnedStage(t)
	topic := actor.NewTopic[any]()
	testutil.Must(actor.Subscribe(topic, serve(s, func(context.Context, any) (int, error) { return 0, nil })))
	var refusal *transfer.Error
	require.ErrorAs(t, topic.Publish(s.ctx, make(chan int)), &refusal)
	_, err := actor.Subscribe[any, int](topic, nil)
	require.ErrorContains(t, err, "zero Ref")
	require.ErrorContains(t, (*actor.Topic[int])(nil).Publish(s.ctx, 0), "nil Topic")
}
