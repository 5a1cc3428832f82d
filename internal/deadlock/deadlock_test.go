package deadlock_test

import (
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/deadlock"
)

// A party is a node that a test puts to sleep and wakes by hand, and the goal of its own wait.
type party struct {
	deadlock.Node
	name         string
	ready, woken atomic.Bool
}

func (p *party) String() string { return p.name }
func (p *party) Ready() bool    { return p.ready.Load() }
func (p *party) Wake()          { p.woken.Store(true) }

func (p *party) waitFor(source deadlock.Source, rank deadlock.Rank) {
	p.Begin(&deadlock.Wait{Goal: p, Source: source, Rank: rank, Waker: p})
}

func parties(n int) []*party {
	ps := make([]*party, n)
	for i := range ps {
		ps[i] = &party{name: strconv.Itoa(i)}
		ps[i].Owner = ps[i]
	}
	return ps
}

// cut returns the names of the parties whose waits have been cut short, once every timer has run.
func cut(ps []*party) (names []string) {
	time.Sleep(time.Minute)
	for _, p := range ps {
		if p.woken.Load() {
			names = append(names, p.name)
		}
	}
	return names
}

func allOf(ps ...*party) deadlock.Source {
	return deadlock.SourceFunc(func(s *deadlock.Search) bool { return deadlock.Any(s, ps) })
}

func TestTheWaitThatIsMissedLeastGivesWay(t *testing.T) {
	for _, n := range []int{3, 200} { // the second is longer than a glance
		synctest.Test(t, func(t *testing.T) {
			ps := parties(n)
			for i, p := range ps {
				rank := deadlock.ForChild
				if i == 1 {
					rank = deadlock.ForReply
				}
				assert.Empty(t, cut(ps), "a chain is no cycle")
				p.waitFor(ps[(i+1)%n], rank)
			}
			assert.Equal(t, []string{"1"}, cut(ps))
			err := ps[1].End()
			require.ErrorIs(t, err, deadlock.Err)
			require.ErrorContains(t, err, "1 -> 2 -> ")
			require.NoError(t, ps[0].End())
		})
	}
}

func TestAConvoyIsNotSearchedOnceForEachWait(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // searches that overlap cannot learn from each other
	synctest.Test(t, func(t *testing.T) {
		const n = 3000
		var steps atomic.Int64
		ps := parties(n)
		for i := 1; i < n; i++ {
			ps[i].waitFor(deadlock.SourceFunc(func(s *deadlock.Search) bool {
				steps.Add(1)
				return ps[i-1].Stuck(s)
			}), deadlock.ForChild)
		}
		assert.Empty(t, cut(ps))
		assert.Less(t, steps.Load(), int64(n*n/8))

		ps[0].waitFor(ps[n-1], deadlock.ForReply)
		assert.Equal(t, []string{"0"}, cut(ps), "what was free before is not taken to be so now")
	})
}

func TestAWaitThatIsAboutToEndIsInNoCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := parties(2)
		ps[0].waitFor(ps[1], deadlock.ForReply)
		ps[0].ready.Store(true)
		ps[1].waitFor(ps[0], deadlock.ForReply)
		assert.Empty(t, cut(ps))
	})
}

func TestWaitsThatCloseACycleTogetherCutOnlyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 1000 {
			ps := parties(3)
			var wg sync.WaitGroup
			for i, p := range ps {
				wg.Go(func() { p.waitFor(ps[(i+1)%3], deadlock.ForReply) })
			}
			wg.Wait()
			require.Len(t, cut(ps), 1)
		}
	})
}

func TestAPresumedCycleIsGivenTimeAndABystanderIsSpared(t *testing.T) {
	for _, resolves := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ps := parties(3)
			ps[0].waitFor(deadlock.SourceFunc(func(s *deadlock.Search) bool { return s.Presume(ps[1]) }), deadlock.ForChild)
			ps[1].waitFor(ps[0], deadlock.ForReply)
			ps[2].waitFor(ps[0], deadlock.ForRoom)
			time.Sleep(500 * time.Millisecond)
			if ps[0].ready.Store(resolves); resolves {
				assert.Empty(t, cut(ps))
			} else {
				assert.Equal(t, []string{"1"}, cut(ps))
			}
		})
	}
}

func TestACycleIsFoundBehindAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := parties(3)
		ps[0].waitFor(allOf(ps[1], ps[2]), deadlock.ForPool)
		// Being presumed keeps the first cycle standing while the second closes.
		ps[1].waitFor(deadlock.SourceFunc(func(s *deadlock.Search) bool { return s.Presume(ps[0]) }), deadlock.ForReply)
		ps[2].waitFor(ps[0], deadlock.ForReply)
		assert.Equal(t, []string{"1", "2"}, cut(ps))
	})
}

func TestANodeIsStuckBehindTheHolderOfItsThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := parties(2)
		thread := newHolder(ps[0].Holder)
		ps[0].Holder, ps[1].Holder = thread, thread
		thread.Store(&ps[0].Node)
		ps[0].waitFor(ps[1], deadlock.ForReply)
		assert.Equal(t, []string{"0"}, cut(ps))
	})
}

// newHolder makes one of whichever type the build uses: .ci/jitter replaces sync/atomic.
func newHolder[T any](*T) *T { return new(T) }

func TestRecheckFindsACycleThatNoWaitClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := parties(3)
		server := ps[2]
		ps[0].waitFor(deadlock.SourceFunc(func(s *deadlock.Search) bool { return server.Stuck(s) }), deadlock.ForPool)
		ps[1].waitFor(ps[0], deadlock.ForReply)
		assert.Empty(t, cut(ps))
		server = ps[1]
		server.Recheck()
		assert.Equal(t, []string{"1"}, cut(ps))
	})
}
