package wait

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAYieldThatLosesATimeSliceStopsYieldsForAWhile(t *testing.T) {
	defer yieldsResume.Store(yieldsResume.Swap(0))
	var clock time.Duration
	offer := func(takes time.Duration) time.Duration {
		return offerCore(func() time.Duration { return clock }, func() { clock += takes })
	}
	const quick, slice = 5 * time.Microsecond, 3 * time.Millisecond

	assert.Equal(t, quick, offer(quick))
	assert.Equal(t, slice, offer(slice))
	clock += restPerLoss / 2 * slice
	assert.Zero(t, offer(quick))
	clock += restPerLoss / 2 * slice
	assert.Equal(t, quick, offer(quick))

	offer(time.Hour) // the machine was suspended
	assert.Equal(t, quick, offer(quick))
}
