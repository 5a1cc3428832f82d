package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
)

// These have both members in one process, so that a profile shows both sides.
func benchmarkSend(b *testing.B, send func(*actor.Ref[int, int]) error) {
	ctx, s := context.Background(), new(stage)
	counters := cluster.NewKind("counter", newCounter, actor.WithoutPinning())
	defer crash(testutil.Must(cluster.Join(ctx, s.config(counters))))
	sender := testutil.Must(cluster.Join(ctx, s.config()))
	defer crash(sender)
	ref := counters.Ref(sender, "a")
	b.ReportAllocs()
	for b.Loop() {
		if err := send(ref); err != nil {
			b.Fatal(err)
		}
	}
	require.Equal(b, b.N, testutil.Must(ref.Ask(ctx, 0)))
}

func BenchmarkTell(b *testing.B) {
	benchmarkSend(b, func(ref *actor.Ref[int, int]) error { return ref.Tell(context.Background(), 1) })
}

func BenchmarkRequest(b *testing.B) {
	benchmarkSend(b, func(ref *actor.Ref[int, int]) error {
		_, err := ref.Request(context.Background(), 1)
		return err
	})
}
