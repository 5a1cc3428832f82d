package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asService has the test binary be the service.
const asService = "SCRIPTS_TEST_SERVICE"

func TestMain(m *testing.M) {
	if os.Getenv(asService) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

type service struct {
	*testing.T
	cmd *exec.Cmd
	url string
}

func start(t *testing.T, args ...string) *service {
	cmd := exec.Command(os.Args[0], append(args, "-addr=127.0.0.1:0", "-workers=2")...)
	cmd.Env = append(os.Environ(), asService+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	lines := bufio.NewReader(stderr)
	first, _ := lines.ReadString('\n')
	_, address, ok := strings.Cut(strings.TrimSpace(first), "listening on ")
	require.True(t, ok, first)
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return &service{t, cmd, "http://" + address}
}

func eachMode(t *testing.T, test func(s *service), args ...string) {
	t.Run("threads", func(t *testing.T) { test(start(t, args...)) })
	t.Run("processes", func(t *testing.T) { test(start(t, append(args, "-processes")...)) })
}

// A connection that is kept, and never used, would delay the service's shutdown.
var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// send returns the status and the answer.
func (s *service) send(method, path, body string) string {
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(answer)))
}

func (s *service) run(tenant, script string) string {
	return s.send(http.MethodPost, "/tenants/"+tenant, script)
}

func TestTenantsKeepTheirOwnVariables(t *testing.T) {
	eachMode(t, func(s *service) {
		for i := range 10 {
			s.run(fmt.Sprint(i), fmt.Sprint("set x ", i))
		}
		for i := range 10 {
			assert.Equal(s, fmt.Sprint("200 ", 7*i), s.run(fmt.Sprint(i), "expr {$x * 7}"))
		}
		assert.Contains(s, s.run("other", "set x"), `422 the script failed: can't read "x"`)
		assert.Contains(s, s.run("other", "exec true"), `invalid command name "exec"`)
	}, "-limit=1m")
}

func TestARunawayScriptIsInterrupted(t *testing.T) {
	eachMode(t, func(s *service) {
		for _, script := range []string{"while 1 {}", "while 1 {catch {while 1 {}}}"} {
			assert.Contains(s, s.run("ann", script), "504 ")
			assert.Equal(s, "200 2", s.run("ann", "expr {1 + 1}"))
		}
		workers := s.send(http.MethodGet, "/workers", "")
		assert.Equal(s, 2, strings.Count(workers, `"idle"`), workers)
		assert.NotContains(s, workers, "abandoned")
	}, "-limit=1500ms")
}

func TestACallbackFromCAsksAnActor(t *testing.T) {
	eachMode(t, func(s *service) {
		assert.Equal(s, "200 1 2 1", s.run("ann", "list [count a] [count a] [count b]"))
		assert.Equal(s, "200 1", s.run("bob", "count a"))
		assert.Equal(s, "200 3", s.run("ann", "count a"))
	}, "-limit=1m")
}

func TestAConfigPushUnderLoadFailsNoRequest(t *testing.T) {
	eachMode(t, func(s *service) {
		var pushed atomic.Int64
		push := func(version int64) {
			assert.Equal(s, "200 reloaded", s.send(http.MethodPut, "/prelude", fmt.Sprint("set version ", version)))
			pushed.Store(version)
		}
		push(1)
		const last = 5
		var load sync.WaitGroup
		for tenant := range 8 {
			load.Go(func() {
				for seen := int64(0); seen < last; {
					atLeast := max(seen, pushed.Load())
					answer := s.run(fmt.Sprint(tenant), "set version")
					if _, err := fmt.Sscanf(answer, "200 %d", &seen); !assert.NoError(s, err, answer) || !assert.GreaterOrEqual(s, seen, atLeast) {
						return
					}
				}
			})
		}
		for version := int64(2); version <= last; version++ {
			assert.Contains(s, s.send(http.MethodPut, "/prelude", "no such command"), "422 ", "a bad one changes nothing")
			push(version)
		}
		load.Wait()
	}, "-limit=1m")
}

func TestSIGTERMFinishesTheRunningScript(t *testing.T) {
	eachMode(t, func(s *service) {
		answer := make(chan string, 1)
		go func() { answer <- s.run("ann", "after 1000; count done") }()
		require.Eventually(s, func() bool { return strings.Contains(s.send(http.MethodGet, "/workers", ""), `"running"`) }, time.Minute, time.Millisecond)
		require.NoError(s, s.cmd.Process.Signal(syscall.SIGTERM))
		assert.Equal(s, "200 1", <-answer)
		require.NoError(s, s.cmd.Wait())
	}, "-limit=1m")
}

func TestProcessesSurviveASegfault(t *testing.T) {
	s := start(t, "-processes", "-faulty", "-limit=1m")
	require.Equal(t, "200 reloaded", s.send(http.MethodPut, "/prelude", "set greeting hello"))
	answer := s.run("ann", "crash")
	assert.Contains(t, answer, "500 ")
	assert.Contains(t, answer, "SIGSEGV")
	assert.Equal(t, "200 hello", s.run("ann", "set greeting"))
}
