//go:build cgo && ccall

package actor_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/testutil/ccall"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/transfer"
)

// fromC is an order that carries out o in a callback from C.
func fromC(o order) order {
	return transfer.Trust(func(ctx context.Context, p *puppet) (n int, err error) {
		ccall.Through(func() { n, err = o(ctx, p) })
		return n, err
	})
}

func TestAHandlerCanWaitInACallbackFromC(t *testing.T) {
	eachHomeInBubble(t, func(s stage) {
		inC, neighbour := s.spawn(hooks{}), s.spawn(hooks{})
		s.home = nil
		outside := s.spawn(hooks{})
		release := s.hold(outside)
		before := s.request(neighbour, asking(outside, count))
		synctest.Wait()
		during := s.request(inC, fromC(asking(outside, count)))
		synctest.Wait()
		after := s.request(neighbour, asking(outside, count))
		release()
		assert.Equal(s, []int{1, 2, 3}, testutil.Must(future.All(s.ctx, before, during, after)))
	})
}

func TestACallbackFromCThatNeedsANeighbourFails(t *testing.T) {
	s := newStage(t, 1)
	inC, neighbour := s.spawn(hooks{}), s.spawn(hooks{})
	s.home = nil
	outside := s.spawn(hooks{})
	require.ErrorIs(t, s.askErr(inC, fromC(asking(neighbour, count))), actor.ErrDeadlock)
	require.ErrorIs(t, s.askErr(inC, fromC(asking(outside, asking(neighbour, count)))), actor.ErrDeadlock)
	assert.Equal(t, 1, s.ask(inC, asking(neighbour, count)))
}

func TestAHandlerCanFailInACallbackFromC(t *testing.T) {
	eachFailure(t, func(s stage, fail func()) {
		r, other := s.spawn(hooks{}), s.spawn(hooks{})
		var ex *supervision.RemoteException
		require.ErrorAs(s, s.askErr(r, fromC(failing(fail))), &ex)
		assert.Equal(s, 1, s.ask(r, asking(other, count)))
	})
}
