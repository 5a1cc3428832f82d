package wait_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/wait"
)

// Collections preempt the ordinary goroutines wherever they are, and the threads that
// they were on are then pinned.
func TestOnlyAPinnedThreadIsEverItsParty(t *testing.T) {
	testutil.Start(t)
	var over atomic.Bool
	var mistaken atomic.Int32
	var ordinary, pinned sync.WaitGroup
	for range 2 {
		ordinary.Go(func() {
			for !over.Load() {
				if wait.Current() != nil {
					mistaken.Add(1)
				}
			}
		})
	}
	leave := make(chan struct{})
	for range 20 {
		pinned.Add(1)
		osthread.Go(func() {
			defer pinned.Done()
			seat := wait.Seat{Party: new(wait.Party)}
			seat.Take()
			defer seat.Vacate()
			assert.Same(t, seat.Party, wait.Current())
			<-leave
		})
		runtime.GC()
	}
	over.Store(true)
	ordinary.Wait()
	close(leave)
	pinned.Wait()
	assert.Zero(t, mistaken.Load())
}
