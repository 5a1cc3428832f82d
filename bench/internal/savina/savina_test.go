package savina

import (
	"log/slog"
	"testing"

	proto "github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/actor"
)

func TestEveryBenchmarkGetsItsResultOnBothLibraries(t *testing.T) {
	system := proto.NewActorSystem(proto.WithLoggerFactory(func(*proto.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	defer system.Shutdown()
	for name, lib := range map[string]*Library{"Cloister": Cloister(actor.WithoutPinning()), "Proto.Actor": ProtoActor(system)} {
		for _, sized := range []func(int) int{func(int) int { return 1 }, func(n int) int { return n / 7 }} {
			for _, b := range append(Suite(sized), Skynet(sized(10_000))) {
				t.Run(name+"/"+b.Name, func(t *testing.T) {
					run := b.Prepare(lib)
					assert.NoError(t, run())
					assert.NoError(t, run(), "a second run")
				})
			}
		}
	}
}

func TestAWrongResultIsAnError(t *testing.T) {
	b := counting(3)
	b.want = constant(4)
	assert.ErrorContains(t, b.Prepare(Cloister(actor.WithoutPinning()))(), "got 3, want 4")
}
