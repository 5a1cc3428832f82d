package wait

import (
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/internal/osthread"
)

// When another process wants the core, a yield hands it a whole time slice, and the wait
// takes a thousand times longer than it had to. So a yield that is that slow stops all
// others for long enough to make its cost a small share.
const (
	slowYield   = time.Millisecond
	restPerLoss = 64
	longestRest = time.Second
)

// yieldsResume is when yields are allowed again, by Now.
var yieldsResume atomic.Int64

// yield offers this core to the peer, which may be waiting for it, and reports whether
// c is ready afterwards.
func (s *Spinner) yield(c Condition) bool {
	took := offerCore(Now, osthread.Yield)
	ready := c.Ready()
	// A yield that ran nothing is quicker than this, and one that ran real work slower.
	if cramped := ready && took > time.Microsecond && took < 2*longSpin; cramped != s.cramped.Load() {
		s.cramped.Store(cramped)
	}
	return ready
}

// offerCore yields, unless yields are resting, and returns how long that took.
func offerCore(now func() time.Duration, yield func()) time.Duration {
	start := now()
	if int64(start) < yieldsResume.Load() {
		return 0
	}
	yield()
	took := now() - start
	if took > slowYield {
		yieldsResume.Store(int64(start + min(restPerLoss*took, longestRest)))
	}
	return took
}
