package actor_test

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
)

func TestTheSystemsLimitOnThreadsGivesAnError(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the limit counts all of a user's threads, and only root can become a user who has no others")
	}
	testutil.InOwnProcess(t, func() {
		const limit, uid = 150, 61_234
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit}))
		require.NoError(t, syscall.Setuid(uid)) // the limit does not bind root
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		s := newStage(t, 0)

		_, err := threadpool.New(1000)
		require.ErrorContains(t, err, "RLIMIT_NPROC")
		require.ErrorContains(t, err, "WithoutPinning")
		_, err = actor.NewGroup(1000)
		require.ErrorContains(t, err, "RLIMIT_NPROC")

		var spawned []*ref
		for err = nil; err == nil; {
			var r *ref
			if r, err = s.spawnUnder(s.ctx, hooks{}); err == nil {
				spawned = append(spawned, r)
			}
		}
		require.ErrorContains(t, err, "RLIMIT_NPROC")
		require.ErrorContains(t, err, "WithoutPinning")
		assert.Greater(t, len(spawned), limit/2)
		assert.Equal(t, 1, s.ask(s.spawn(hooks{}, actor.WithoutPinning()), count))

		// A restart takes a new thread while the old one is still ending.
		for _, r := range spawned {
			s.tell(r, explode)
		}
		for _, r := range spawned {
			assert.Equal(t, 1, s.ask(r, count))
			require.NoError(t, r.Stop(s.ctx))
		}
	})
}
