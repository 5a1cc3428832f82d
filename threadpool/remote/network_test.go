package remote_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// relay passes one connection on to addr, and calls pace before each piece of it.
func (s *scene) relay(addr string, pace func()) string {
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	var copying sync.WaitGroup
	s.Cleanup(func() { _ = listener.Close(); copying.Wait() })
	pass := func(from, to net.Conn) {
		defer func() { _ = to.Close() }()
		for buf, err := make([]byte, 4096), error(nil); err == nil; {
			var n int
			if n, err = from.Read(buf); err == nil {
				pace()
				_, err = to.Write(buf[:n])
			}
		}
	}
	copying.Go(func() {
		if near, err := listener.Accept(); err == nil {
			far := testutil.Must(net.Dial("tcp", addr))
			copying.Go(func() { pass(far, near) })
			pass(near, far)
		}
	})
	return listener.Addr().String()
}

func TestANodeBehindASlowLinkIsNotLost(t *testing.T) {
	s := newScene(t)
	timeout := remote.WithTimeout(time.Second)
	addr, _ := s.serve(testutil.Must(threadpool.New(1)), secret, timeout)
	s.dial([]string{s.relay(addr, func() { time.Sleep(40 * time.Millisecond) })}, timeout)
	// Each way takes longer than the timeout, and so does a single message of gRPC's.
	assert.Len(t, testutil.Must(call(s, reverse, make([]byte, 140<<10))), 140<<10)
}

func TestShortTasksDoNotEachTakeARoundTrip(t *testing.T) {
	s := newScene(t)
	addr, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	var pieces atomic.Int64
	s.dial([]string{s.relay(addr, func() { pieces.Add(1); time.Sleep(time.Millisecond) })})
	const tasks = 1000
	testutil.Must(threadpool.Map(s.ctx, s.pool, make([]int, tasks), square))
	assert.Less(t, pieces.Load(), int64(tasks), "one at a time would be two for each")
}

func TestAClientWithEndlessWorkSharesANode(t *testing.T) {
	s := newScene(t)
	addr, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	other := *s
	other.dial([]string{addr})
	s.dial([]string{addr})
	busy, stop := context.WithCancel(s.ctx)
	var hog sync.WaitGroup
	hog.Go(func() {
		endless := func(yield func(int) bool) {
			for yield(1) {
				continue
			}
		}
		for _, err := range threadpool.Stream(busy, other.pool, endless, square) {
			assert.True(t, err == nil || busy.Err() != nil, err)
		}
	})
	testutil.Until(t, "the other client is at work", func() bool { return other.pool.Completed() > 100 })
	for n := range 20 {
		assert.Equal(t, n*n, testutil.Must(call(s, square, n)))
	}
	stop()
	hog.Wait()
}

func TestAnAddressWithAZoneCanBeDialed(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 on loopback: ", err)
	}
	require.NoError(t, probe.Close())
	s, creds := newScene(t), remote.WithTLS(authority())
	addr, _ := s.serveAt("[::1]:0", testutil.Must(threadpool.New(1)), creds)
	_, port, _ := net.SplitHostPort(addr)
	s.use(remote.Dial(s.ctx, []string{net.JoinHostPort("::1%1", port)}, creds))
	assert.Equal(t, 4, testutil.Must(call(s, square, 2)))
}

func TestAPoolFollowsAChangingSetOfNodes(t *testing.T) {
	s := newScene(t)
	log := testutil.CaptureLog(t)
	addrs, byPID := s.nodes(2)
	var current atomic.Pointer[[]string]
	current.Store(new(addrs[:1]))
	s.dial(nil, remote.WithDiscovery(time.Millisecond, func(context.Context) ([]string, error) {
		if found := current.Load(); found != nil {
			return *found, nil
		}
		return nil, errors.New("the directory is down")
	}))
	held, waiting := s.start("hold", 0), s.start("", 1)
	assert.Equal(t, addrs[0], byPID[s.running(0)])

	current.Store(new(addrs[1:]))
	assert.Equal(t, "1", testutil.Must(waiting.Await(s.ctx)))
	assert.Equal(t, addrs[1], byPID[s.running(1)])
	testutil.Until(t, "the first node is dropped", func() bool { return s.pool.Workers() == 1 })
	s.release()
	assert.Equal(t, "released", testutil.Must(held.Await(s.ctx)), "it finishes what it had started")

	current.Store(nil)
	testutil.Until(t, "the failure is logged", func() bool { return log.String() != "" })
	assert.Equal(t, addrs[1], byPID[testutil.Must(call(s, pid, 0))])

	current.Store(&addrs)
	testutil.Until(t, "the first node is back", func() bool { return s.pool.Workers() == 2 })
}

func TestAPoolFindsNodesByName(t *testing.T) {
	s, creds := newScene(t), remote.WithTLS(authority())
	preferred := testutil.Must(net.DefaultResolver.LookupIPAddr(s.ctx, "localhost"))[0]
	addr, _ := s.serveAt(net.JoinHostPort(preferred.String(), "0"), testutil.Must(threadpool.New(1)), creds)
	_, port, _ := net.SplitHostPort(addr)
	s.use(remote.Dial(s.ctx, nil, creds, remote.WithDNS(time.Minute, "localhost:"+port)))
	assert.Equal(t, 4, testutil.Must(call(s, square, 2)))
}

func TestABadSetOfNodesIsRefused(t *testing.T) {
	s := newScene(t)
	finds := func(addrs ...string) remote.Option {
		return remote.WithDiscovery(time.Second, func(context.Context) ([]string, error) { return addrs, nil })
	}
	for want, opts := range map[string][]remote.Option{
		"there are none":   {finds()},
		"host:port":        {finds("no port")},
		"name:port":        {remote.WithDNS(time.Second, "no port")},
		"needs a function": {remote.WithDiscovery(time.Second, nil)},
		"interval of 0s":   {remote.WithDNS(0, "localhost:1")},
		"one set of nodes": {finds(), finds()},
	} {
		_, err := remote.Dial(s.ctx, nil, append(opts, secret)...)
		require.ErrorContains(t, err, want)
	}
}

func TestAStoppingNodeHandsBackWhatItHasNotStarted(t *testing.T) {
	s := newScene(t)
	first, stop := s.serve(testutil.Must(threadpool.New(1)), secret)
	second, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	s.dial([]string{first, second}, remote.WithPoolOptions(threadpool.WithQueueSize(400)))
	s.warm()
	var fs []*future.Future[string]
	for id := range 400 {
		fs = append(fs, s.start("", id))
	}
	require.NoError(t, stop())
	testutil.Must(future.All(s.ctx, fs...))
	for id := range 400 {
		require.Len(t, s.runs(id), 1)
	}
}
