package remote

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

// staged returns a crew that has no dealer, and a worker process that the test plays.
func staged(t *testing.T) (*crew, *peer) {
	ctx := testutil.Start(t)
	cfg := testutil.Must(configure(forDial, []Option{WithSecret(make([]byte, minSecret))}))
	ignore := func(byte, []byte) error { return nil }
	listener := testutil.Must(link.Listen("127.0.0.1:0", cfg.tls, func(l *link.Link) { _ = l.Run(0, ignore) }))
	c := &crew{cfg: cfg, engine: pool.NewEngine(cfg.pool, 1)}
	p := testutil.Must(dialNode(ctx, listener.Addr.String(), cfg))
	p.site, p.jobs, p.slots = &site{crew: c}, map[uint64]*job{}, []uint64{0, 1}
	p.journal = &journal{make([]byte, journalSlots*slotSize)}
	t.Cleanup(func() {
		p.link.Close(errDismissed)
		_ = p.link.Run(0, ignore)
		listener.Close()
	})
	return c, p
}

func TestAPeerThatJoinsAfterTheDealerHasStoppedIsDismissed(t *testing.T) {
	c, p := staged(t)
	p.site.retired = true
	c.join(p)
	assert.True(t, p.leaving)
}

func TestAWorkerIsNotKilledForATaskThatHasReturned(t *testing.T) {
	c, p := staged(t)
	canceled, next := &job{id: 1, unwanted: context.Canceled}, &job{id: 2}
	p.add(canceled)
	p.add(next)
	p.journal.keep(canceled.slot, &outcome{id: canceled.id})
	require.True(t, p.journal.leave(next.slot, next.id, running))

	c.abandon(canceled)
	assert.NoError(t, p.link.Context().Err(), "the next task would die with it")
}

func TestANewWorkerTakesNoTaskUntilAllHaveBooted(t *testing.T) {
	c, p := staged(t)
	c.hiring = []*site{p.site}
	c.join(p)
	assert.Nil(t, c.leastLoaded(), "another's bootloader may yet fail")
	c.swapSites(0, c.hiring)
	assert.Same(t, p, c.leastLoaded())
}
