//go:build unix

package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 45 * time.Second

func until(t *testing.T, what string, cond func() bool) {
	t.Helper()
	require.Eventually(t, cond, patience, 20*time.Millisecond, "waiting until %s", what)
}

// An output is what a process has written so far.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// A process is one that the test has started, and that ends with the test.
type process struct {
	*exec.Cmd
	stdin          io.Closer
	stdout, stderr output
	ended          chan struct{}
	err            error
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	var err error
	p.stdin, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.ended)
		p.err = cmd.Wait()
	}()
	t.Cleanup(func() {
		p.kill()
		assert.Empty(t, ownRaces(p.stderr.String()))
		if t.Failed() {
			t.Logf("%v wrote:\n%.4000s", cmd.Args, p.stderr.String())
		}
	})
	return p
}

// ownRaces returns the race detector's reports, but for those between two accesses in
// Proto.Actor's provider for etcd, whose flags have no lock.
func ownRaces(stderr string) (reports []string) {
	for _, report := range strings.Split(stderr, "WARNING: DATA RACE")[1:] {
		for _, access := range strings.SplitN(report, "\n\n", 3)[:2] {
			if _, stack, _ := strings.Cut(strings.TrimSpace(access), "\n"); !strings.HasPrefix(strings.TrimSpace(stack), "github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd.") {
				reports = append(reports, report)
				break
			}
		}
	}
	return reports
}

// startSelf starts this executable in one of TestMain's roles.
func startSelf(t *testing.T, role string, args ...string) *process {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=exitcode=0")
	return start(t, cmd)
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.ended
}

// finish ends the process's input, and waits for it to succeed.
func (p *process) finish(t *testing.T) {
	t.Helper()
	_ = p.stdin.Close() // it may have ended
	select {
	case <-p.ended:
		require.NoError(t, p.err)
	case <-time.After(patience):
		t.Fatalf("%v has not ended", p.Args)
	}
}

// An etcdServer is a real etcd on loopback, which keeps its data and ports when restarted.
type etcdServer struct {
	*process
	dir, endpoint, peer string
}

func newEtcd(t *testing.T) *etcdServer {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("this test needs etcd on the PATH; .ci/run installs it")
	}
	addresses := freeAddresses(t, 2)
	e := &etcdServer{dir: t.TempDir(), endpoint: addresses[0], peer: addresses[1]}
	e.start(t)
	return e
}

func (e *etcdServer) start(t *testing.T) {
	client, peer := "http://"+e.endpoint, "http://"+e.peer
	e.process = start(t, exec.Command("etcd", "--data-dir", e.dir, "--name", "test", "--initial-cluster", "test="+peer,
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer))
	until(t, "etcd is healthy", func() bool {
		response, err := http.Get(client + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func freeAddresses(t *testing.T, n int) (addresses []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { assert.NoError(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}
