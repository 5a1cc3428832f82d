package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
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
