package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/testutil"
)

// A narrowListener gives the kernel little room, so that a client that stops reading soon
// blocks its session.
type narrowListener struct{ *net.TCPListener }

func (l narrowListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return conn, conn.SetWriteBuffer(16 << 10)
}

// start returns the server's address, and a function that shuts it down.
func start(ctx context.Context, t *testing.T, idle time.Duration) (string, func()) {
	listener := testutil.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	ctx, cancel := context.WithCancel(ctx)
	var served sync.WaitGroup
	served.Go(func() { assert.NoError(t, serve(ctx, narrowListener{listener}, idle)) })
	stop := func() {
		cancel()
		served.Wait()
	}
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

type client struct {
	net.Conn
	t     *testing.T
	lines *bufio.Scanner
}

func connect(ctx context.Context, t *testing.T, addr string) *client {
	conn := testutil.Must(net.Dial("tcp", addr))
	t.Cleanup(func() { _ = conn.Close() })
	deadline, _ := ctx.Deadline()
	require.NoError(t, conn.SetDeadline(deadline))
	c := &client{conn, t, bufio.NewScanner(conn)}
	require.Contains(t, c.next(), "* welcome")
	return c
}

func (c *client) send(format string, args ...any) {
	_, err := fmt.Fprintf(c, format+"\n", args...)
	assert.NoError(c.t, err)
}

// next returns "" once the server has hung up.
func (c *client) next() string {
	c.lines.Scan()
	assert.NoError(c.t, c.lines.Err())
	return c.lines.Text()
}

func TestAThousandClientsLoseNothing(t *testing.T) {
	const rooms, size, said, flood = 100, 10, 3, 2 * backlog
	ctx := testutil.Start(t)
	log := testutil.CaptureLog(t)
	addr, stop := start(ctx, t, time.Hour)
	clients := make([]*client, rooms*size)
	for i := range clients {
		clients[i] = connect(ctx, t, addr)
		clients[i].send("/nick c%d\n/join r%d", i, i/size)
		require.Equal(t, fmt.Sprintf("* you are in r%d, which has %d", i/size, i%size+1), clients[i].next())
	}

	// In the first room one client never reads and another says a lot. In the second, one
	// panics the room after each line.
	const deaf, loud, vandal = 0, 1, size
	padding := strings.Repeat("x", 2000)
	script := func(i int) (lines []string) {
		switch i {
		case deaf:
		case loud:
			for n := range flood {
				lines = append(lines, fmt.Sprint(n, padding))
			}
		default:
			for n := range said {
				lines = append(lines, fmt.Sprint(n))
			}
		}
		return lines
	}
	var talk sync.WaitGroup
	var heard [size]atomic.Int64 // in the loud client's room, where only the deaf one may fall behind
	for i, c := range clients[deaf+1:] {
		i += deaf + 1
		talk.Go(func() {
			for n, line := range script(i) {
				for k := loud; i == loud && k < size; k++ {
					testutil.Until(t, "the readers keep up", func() bool { return heard[k].Load() >= int64(n-backlog/2) })
				}
				if c.send("%s", line); i == vandal {
					c.send("/roll 0")
				}
			}
		})
		talk.Go(func() {
			want, got, left := map[string][]string{}, map[string][]string{}, 0
			for other := i / size * size; other < (i/size+1)*size; other++ {
				for _, line := range script(other) {
					from := fmt.Sprintf("[r%d] c%d", i/size, other)
					want[from], left = append(want[from], line), left+1
				}
			}
			for n := 0; i == vandal && n < said; n++ {
				want["! supervision"], left = append(want["! supervision"], "remote string: invalid argument to IntN"), left+1
			}
			for range left {
				from, text, _ := strings.Cut(c.next(), ": ")
				if got[from] = append(got[from], text); i < size {
					heard[i].Add(1)
				}
			}
			assert.True(t, assert.ObjectsAreEqual(want, got), "client %d has each line once, and each speaker's in order", i)
		})
	}
	talk.Wait()
	assert.Equal(t, said, strings.Count(log.String(), "message_type=room.Roll"))
	received, _ := io.Copy(io.Discard, clients[deaf])
	assert.Less(t, received, int64(flood*len(padding)), "the client that did not read was disconnected")
	require.NoError(t, ctx.Err())

	stop()
	for _, c := range clients[deaf+1:] {
		require.Equal(t, []string{"* goodbye", ""}, []string{c.next(), c.next()})
	}
}

func TestCommands(t *testing.T) {
	ctx := testutil.Start(t)
	addr, _ := start(ctx, t, time.Hour)
	c := connect(ctx, t, addr)
	for _, step := range [][2]string{
		{"hello", "! first /join a room"},
		{"/dance", "! the commands are"},
		{"/join a", "* you are in a, which has 1"},
		{"/roll 1", "[a] guest1: rolls 1"},
		{"/roll many", "invalid syntax"},
		{"/join a", "* you are in a, which has 1"},
		{"/quit", "* goodbye"},
	} {
		c.send("%s", step[0])
		require.Contains(t, c.next(), step[1])
	}
	assert.Empty(t, c.next())
}

func TestAQuietClientIsDisconnected(t *testing.T) {
	ctx := testutil.Start(t)
	addr, _ := start(ctx, t, time.Millisecond)
	c := connect(ctx, t, addr)
	assert.Equal(t, []string{"* it has been quiet for too long", "* goodbye", ""}, []string{c.next(), c.next(), c.next()})
}

func newListener(context.Context, int) (actor.Actor[any, any], error) {
	return actor.Func[any, any](func(context.Context, any) (any, error) { return nil, nil }), nil
}

func TestAnEmptyRoomClosesAndOpensAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		rooms := testutil.Must(actor.Spawn(ctx, newRegistry, time.Minute, actor.WithoutPinning()))
		for range 2 {
			member := testutil.Must(actor.Spawn(ctx, newListener, 0, actor.WithoutPinning()))
			assert.Equal(t, 1, testutil.Must(actor.Call(ctx, rooms, enter{Room: "a", Member: member})).Members)
			time.Sleep(time.Hour)
			assert.Len(t, rooms.Inspect().Children, 1)
			require.NoError(t, member.Stop(ctx))
			time.Sleep(time.Hour)
			assert.Empty(t, rooms.Inspect().Children)
		}
		require.NoError(t, rooms.Stop(ctx))
	})
}
