package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

func TestASubscriptionStraightAfterAStopIsTheNextInstances(t *testing.T) {
	eachSide(t, func(t *testing.T, s *stage, start func(...cluster.AnyKind) *cluster.Member) {
		heard := make(chan int, 1)
		kind := kindOf("k", func(_ context.Context, n int) (int, error) { heard <- n; return 0, nil })
		ref, topic := kind.Ref(start(kind), "a"), actor.NewTopic[int]()
		for i := range 50 {
			testutil.Must(actor.Subscribe(topic, ref))
			require.NoError(t, topic.Publish(s.ctx, i))
			assert.Equal(t, i, receive(s, heard))
			require.NoError(t, ref.Stop(s.ctx))
			require.Zero(t, topic.Len())
		}
	})
}

func TestAnActorCanStopATimerThatItSetOnItsKindsRef(t *testing.T) {
	s := newStage(t)
	var ref *actor.Ref[string, int]
	ticks := 0
	kind := kindOf("k", func(ctx context.Context, msg string) (int, error) {
		switch msg {
		case "tick":
			ticks++
		case "set":
			defer testutil.Must(ref.TellEvery(time.Microsecond, "tick"))()
			self := testutil.Must(actor.Self[string, int](ctx))
			assert.Equal(t, "k/a", self.String())
			testutil.Until(t, "a tick waits", func() bool { return self.Inspect().Mailbox > 0 })
		}
		return ticks, nil
	})
	ref = kind.Ref(s.join(kind), "a")
	testutil.Must(ref.Ask(s.ctx, "set"))
	assert.Zero(t, testutil.Must(ref.Ask(s.ctx, "")))
}

func TestAnActorsOwnTimersReachItDuringAHandover(t *testing.T) {
	s := newStage(t)
	s.timeout = 20 * time.Second
	stashed := make(chan struct{}, 1)
	kind := cluster.NewKind("retrier", transfer.Trust(func(context.Context, string) (actor.Actor[string, int], error) {
		open := false
		return actor.Func[string, int](func(ctx context.Context, msg string) (int, error) {
			self := testutil.Must(actor.Self[string, int](ctx))
			switch {
			case open:
				return 7, nil
			case msg == "open":
				open = true
				return 0, actor.UnstashAll(ctx)
			}
			stashed <- struct{}{}
			testutil.Until(t, "the handover begins", func() bool { return self.Inspect().State == "stopping" })
			testutil.Must(self.TellAfter(time.Millisecond, "open"))
			return 0, actor.Stash(ctx)
		}), nil
	}), actor.WithoutPinning())
	leaver, client := s.join(kind, whereabouts), s.join()
	ask := testutil.Must(kind.Ref(client, "a").Request(s.ctx, "stash"))
	receive(s, stashed)
	left := s.handOver(leaver, client, kind)
	assert.Equal(t, 7, testutil.Must(ask.Await(s.ctx)))
	require.NoError(t, receive(s, left))
}
