package remote_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
	"github.com/cloister-go/cloister/transfer"
)

func TestADeadNodeLosesOnlyWhatItStartedAndIsUsedAgain(t *testing.T) {
	for retries := range 2 {
		s := newScene(t)
		addrs, byPID := s.nodes(2)
		s.dial(addrs, remote.WithRetries(retries))
		var fs []*future.Future[string]
		for id := range 6 {
			fs = append(fs, s.start("hold", id))
		}
		victim := s.running(0)
		s.running(1)
		kill(t, victim)
		testutil.Until(t, "the node is given up", func() bool { return s.pool.Workers() == 1 })
		s.play("node " + byPID[victim])
		testutil.Until(t, "it has a task again", func() bool { stats := s.pool.Stats(); return stats.Workers == 2 && stats.Running == 2 })

		s.release()
		results := testutil.Must(future.AllSettled(s.ctx, fs...))
		if retries == 0 {
			require.ErrorIs(t, results[0].Err, remote.ErrNodeLost)
		} else {
			require.NoError(t, results[0].Err)
		}
		assert.Len(t, s.runs(0), 1+retries)
		for id := 1; id < 6; id++ {
			require.NoError(t, results[id].Err)
			assert.Len(t, s.runs(id), 1)
		}
	}
}

func TestAPoolWithNoNodeLeftFailsItsTasksUntilOneReturns(t *testing.T) {
	s := newScene(t)
	cmd, addr := s.play("node 127.0.0.1:0")
	s.dial([]string{addr}, impatient)
	require.NoError(t, cmd.Process.Kill())
	testutil.Until(t, "the node is given up", func() bool { return s.pool.Workers() == 0 })
	_, err := call(s, square, 2)
	require.ErrorIs(t, err, remote.ErrNoWorkers)

	s.play("node " + addr)
	testutil.Until(t, "the pool recovers", func() bool { _, err := call(s, square, 2); return err == nil })
	require.ErrorContains(t, s.pool.Resize(s.ctx, 3), "on each node")
}

func TestPeersThatDifferGetAClearError(t *testing.T) {
	s := newScene(t)
	addrs, _ := s.nodes(1)
	s.dial(addrs)
	_, err := call(s, skewed, 1)
	require.ErrorIs(t, err, remote.ErrNotRegistered)
	require.ErrorContains(t, err, "different argument or result types")
	_, err = call(s, localOnly, 1)
	require.ErrorContains(t, err, `no task "local only"`)
	_, err = call(s, echo, any(stranger{1}))
	require.ErrorContains(t, err, "RegisterType")
}

func TestClientsShareANodeAndALostOneFreesItsWorker(t *testing.T) {
	s := newScene(t)
	addr, _ := s.serve(testutil.Must(remote.Processes(s.ctx, 1)), secret)
	other := *s
	other.dial([]string{addr}, remote.WithGracePeriod(time.Millisecond))
	s.dial([]string{addr})

	other.start("hold", 0)
	s.running(0)
	waiting := s.start("", 1)
	assert.Equal(t, 1, s.pool.Pending())
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	require.Error(t, other.pool.Shutdown(ended))
	assert.Equal(t, "1", testutil.Must(waiting.Await(s.ctx)))
}

func TestANodeThatGrowsTakesTheTaskThatIsWaiting(t *testing.T) {
	s := newScene(t)
	p := testutil.Must(threadpool.New(1))
	addr, _ := s.serve(p, secret)
	s.dial([]string{addr})
	s.start("hold", 0)
	waiting := s.start("", 1)
	s.running(0)
	require.NoError(t, p.Resize(s.ctx, 2))
	assert.Equal(t, "1", testutil.Must(waiting.Await(s.ctx)))
	assert.Equal(t, 2, s.pool.Workers())
}

func TestServeLetsRunningTasksFinish(t *testing.T) {
	s := newScene(t)
	addr, stop := s.serve(testutil.Must(threadpool.New(1)), secret, remote.WithGracePeriod(time.Minute))
	s.dial([]string{addr})
	held := s.start("hold", 0)
	s.running(0)
	stopped := future.Then(future.Completed(0), func(int) (int, error) { return 0, stop() })
	s.release()
	assert.Equal(t, "released", testutil.Must(held.Await(s.ctx)))
	testutil.Must(stopped.Await(s.ctx))
}

func TestANodeWhosePoolClosesPassesItsTasksOn(t *testing.T) {
	s := newScene(t)
	closed := testutil.Must(threadpool.New(1))
	first, _ := s.serve(closed, secret)
	second, _ := s.serve(testutil.Must(threadpool.New(1)), secret)
	s.dial([]string{first, second})
	closed.Close()
	testutil.Until(t, "the closed node is given up", func() bool {
		assert.Equal(t, []int{1, 4, 9}, testutil.Must(threadpool.Map(s.ctx, s.pool, []int{1, 2, 3}, square)))
		return s.pool.Workers() == 1
	})
}

// authority returns a mutual TLS configuration with a certificate authority of its own.
func authority() *tls.Config {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		DNSNames: []string{"localhost"},
		IsCA:     true, BasicConstraintsValid: true,
	}
	der := testutil.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	roots := x509.NewCertPool()
	roots.AddCert(testutil.Must(x509.ParseCertificate(der)))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, RootCAs: roots, ClientCAs: roots}
}

func TestOnlyAPeerWithTheRightCredentialsConnects(t *testing.T) {
	s := newScene(t)
	ours, theirs := authority(), authority()
	theirs.RootCAs = ours.RootCAs
	for _, c := range []struct{ right, wrong remote.Option }{
		{secret, remote.WithSecret([]byte(strings.Repeat("x", 32)))},
		{remote.WithTLS(ours), remote.WithTLS(theirs)},
	} {
		addr, _ := s.serve(testutil.Must(threadpool.New(1)), c.right)
		_, err := remote.Dial(s.ctx, []string{addr}, c.wrong)
		require.ErrorContains(t, err, addr)

		plain := testutil.Must(net.Dial("tcp", addr))
		testutil.Must(plain.Write([]byte("GET / HTTP/1.1\r\n\r\n")))
		require.NoError(t, plain.Close())

		s.use(remote.Dial(s.ctx, []string{addr}, c.right))
		assert.Equal(t, 4, testutil.Must(call(s, square, 2)))
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	s := newScene(t)
	p := testutil.Must(threadpool.New(1))
	defer p.Close()
	noClients, trusting := authority(), authority()
	noClients.ClientCAs, trusting.InsecureSkipVerify = nil, true
	for want, opt := range map[string]remote.Option{
		"needs credentials":       nil,
		"at least 32":             remote.WithSecret([]byte("short")),
		"no certificate":          remote.WithTLS(&tls.Config{}),
		"no ClientCAs":            remote.WithTLS(noClients),
		"does not apply to Serve": remote.WithRetries(1),
		"timeout of 0s":           remote.WithTimeout(0),
	} {
		require.ErrorContains(t, remote.Serve(s.ctx, "127.0.0.1:0", p, opt), want)
	}
	require.ErrorIs(t, remote.Serve(s.ctx, "127.0.0.1:0", nil, secret), threadpool.ErrClosed)
	_, err := remote.Dial(s.ctx, []string{"127.0.0.1:0"}, remote.WithTLS(trusting))
	require.ErrorContains(t, err, "InsecureSkipVerify")
	anonymous := authority()
	anonymous.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return nil, errOwn }
	anonymous.Certificates = nil
	_, err = remote.Dial(s.ctx, []string{"127.0.0.1:0"}, remote.WithTLS(anonymous))
	require.ErrorContains(t, err, "no certificate for a client")
	_, err = remote.Dial(s.ctx, nil, secret)
	require.ErrorContains(t, err, "no address")
	_, err = remote.Dial(s.ctx, []string{"no port"}, secret)
	require.ErrorContains(t, err, "host:port")
	_, err = remote.Processes(s.ctx, -1)
	require.ErrorContains(t, err, "-1 workers")
}

func TestANodeWhoseWorkersCannotBootSaysSo(t *testing.T) {
	s := newScene(t)
	var boots atomic.Int32
	p := testutil.Must(threadpool.New(1, silent, threadpool.WithBootloader(transfer.Trust(func(context.Context, int) error {
		if boots.Add(1) > 1 {
			return errOwn
		}
		return nil
	}), 0)))
	addr, _ := s.serve(p, secret)
	s.dial([]string{addr}, impatient)
	require.Error(t, s.failure(s.start("panic", 0)))
	testutil.Until(t, "the node's pool gives up", func() bool { _, err := threadpool.Map(s.ctx, p, []int{}, square); return err != nil })
	_, err := call(s, square, 2)
	require.ErrorIs(t, err, remote.ErrNoWorkers)
	require.ErrorIs(t, err, errOwn)
}
