package park

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A goalFunc is a Goal that asks a function.
type goalFunc func() bool

func (f goalFunc) Ready() bool { return f() }

func TestASpinThatMakesWayKeepsItsCredit(t *testing.T) {
	for _, crowded := range []bool{false, true} {
		asked := false
		s := &Spinner{Crowded: func() bool { asked = true; return crowded }}
		for !asked { // a thread that loses its core can use up a spin without asking
			s.credit.Store(maxCredit)
			assert.False(t, s.Spin(goalFunc(func() bool { return false })))
		}
		assert.Equal(t, crowded, s.credit.Load() == maxCredit)
	}
}

func TestSidesThatShareACoreSleepOnceAndThenSpinAgain(t *testing.T) {
	var s Spinner
	s.credit.Store(maxCredit)
	s.oneCore.Store(mostTurnsOnOneCore)
	assert.False(t, s.Spin(goalFunc(func() bool { return true })))
	assert.EqualValues(t, maxCredit, s.credit.Load())
	assert.Less(t, s.oneCore.Load(), int32(mostTurnsOnOneCore))
}
