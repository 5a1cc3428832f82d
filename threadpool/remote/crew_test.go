package remote

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

func TestAPeerThatJoinsAfterTheDealerHasStoppedIsDismissed(t *testing.T) {
	ctx := testutil.Start(t)
	cfg := testutil.Must(configure(forDial, []Option{WithSecret(make([]byte, minSecret))}))
	ignore := func(byte, []byte) error { return nil }
	listener := testutil.Must(link.Listen("127.0.0.1:0", cfg.tls, func(l *link.Link) { _ = l.Run(0, ignore) }))
	defer listener.Close()
	c := newCrew(cfg, 1)
	c.engine.Close()
	require.NoError(t, c.engine.AwaitStop(ctx))

	p := testutil.Must(dialNode(ctx, listener.Addr.String(), cfg))
	p.site = &site{retired: true}
	c.join(p)
	require.Error(t, p.link.Context().Err())
	require.ErrorIs(t, p.link.Run(0, ignore), errDismissed)
}
