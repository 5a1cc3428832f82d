package remote_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

// role has the test binary play a part other than running the tests.
const role = "CLOISTER_TEST_ROLE"

var (
	secret  = remote.WithSecret([]byte("0123456789abcdef0123456789abcdef"))
	silent  = threadpool.WithPanicHandler(func(*supervision.RemoteException) {})
	quiet   = remote.WithPoolOptions(silent)
	errOwn  = errors.New("our own sentinel")
	globalN int
	booted  = actor.NewLocal[string](nil)

	// impatient is for tests that wait out the timeout. That also bounds a handshake and a
	// healthy peer's heartbeat, so it cannot be very short.
	impatient = remote.WithTimeout(1500 * time.Millisecond)
)

// roles are more parts, which other files add.
var roles = map[string]func(ctx context.Context, arg string){}

func TestMain(m *testing.M) {
	if os.Getenv(role) != "forgetful" {
		remote.ServeIfWorker()
	}
	ctx := context.Background()
	switch part, arg, _ := strings.Cut(os.Getenv(role), " "); part {
	case "node":
		remote.Register("skewed", func(_ context.Context, s string) (string, error) { return s, nil })
		go func() { _, _ = io.Copy(io.Discard, os.Stdin); os.Exit(0) }()
		panic(remote.Serve(ctx, arg, testutil.Must(threadpool.New(1, silent)), secret, remote.WithOnListen(func(a net.Addr) { fmt.Println(a) })))
	case "parent":
		p := testutil.Must(remote.Processes(ctx, 1))
		fmt.Println(testutil.Must(testutil.Must(threadpool.Submit(ctx, p, pid, 0)).Await(ctx)))
		_, _ = testutil.Must(threadpool.Submit(ctx, p, perform, act{Do: "hang"})).Await(ctx)
	case "program":
		testutil.Must(perform(ctx, act{"hold", arg, programID}))
	case "careless":
		signal.Ignore(syscall.Signal(testutil.Must(strconv.Atoi(arg))))
		p := testutil.Must(remote.Processes(ctx, 1, quiet))
		_, err := testutil.Must(threadpool.Submit(ctx, p, perform, act{Do: "exit"})).Await(ctx)
		fmt.Println(err)
	case "forgetful":
		_, err := remote.Processes(ctx, 1)
		fmt.Println(err)
	default:
		if play := roles[part]; play != nil {
			play(ctx, arg)
			return
		}
		remote.Register("skewed", skewed)
		remote.Register("local only", localOnly)
		os.Exit(m.Run())
	}
}

func init() {
	remote.Register("square", square)
	remote.Register("pid", pid)
	remote.Register("perform", perform)
	remote.Register("echo", echo)
	remote.Register("reverse", reverse)
	remote.Register("boot", boot)
	remote.RegisterWith("scale", scale)
	remote.RegisterError("errOwn", errOwn)
	remote.RegisterType[*ring]()
	remote.RegisterType[*quotaError]()
}

func square(_ context.Context, n int) (int, error)    { return n * n, nil }
func skewed(_ context.Context, n int) (int, error)    { return n, nil }
func localOnly(_ context.Context, n int) (int, error) { return -n, nil }
func pid(context.Context, int) (int, error)           { return os.Getpid(), nil }
func echo(_ context.Context, v any) (any, error)      { return v, nil }

func scale(_ context.Context, by []int, n int) (int, error) {
	by[0]++
	return by[0] * n, nil
}

func reverse(_ context.Context, b []byte) ([]byte, error) {
	b[0], b[len(b)-1] = b[len(b)-1], b[0]
	return b, nil
}

func boot(ctx context.Context, path string) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return 0, booted.Set(ctx, string(text))
}

type ring struct {
	next *ring
	n    int
}

type quotaError struct{ Limit int }

func (e *quotaError) Error() string { return fmt.Sprint("over ", e.Limit) }

type stranger struct{ N int }

// An act is something for a worker to do. If it has a Dir, the worker first leaves its
// process id there, in a file named after the act.
type act struct {
	Do, Dir string
	ID      int
}

// programID is the act of the program that "run" starts.
const programID = 100

func perform(ctx context.Context, a act) (string, error) {
	if a.Dir != "" {
		f := testutil.Must(os.OpenFile(filepath.Join(a.Dir, strconv.Itoa(a.ID)), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
		testutil.Must(fmt.Fprintln(f, os.Getpid()))
		_ = f.Close()
	}
	switch a.Do {
	case "hold":
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if _, err := os.Stat(filepath.Join(a.Dir, "release")); err == nil {
				return "released", nil
			}
		}
		return "", ctx.Err()
	case "say why":
		derived, cancel := context.WithCancel(ctx)
		<-derived.Done()
		cancel()
		return "", os.WriteFile(filepath.Join(a.Dir, "why"), fmt.Appendf(nil, "%v, %v", ctx.Err(), derived.Err()), 0o600)
	case "run":
		// A program of its own, as a library that takes no context would run one.
		program := exec.Command(os.Args[0])
		program.Env = append(os.Environ(), role+"=program "+a.Dir)
		return "ran", program.Run()
	case "hang":
		time.Sleep(time.Hour)
	case "fail":
		return "", fmt.Errorf("reading: %w", errors.Join(io.EOF, errOwn, &quotaError{3}))
	case "panic":
		panic(&quotaError{7})
	case "panic strangely":
		panic(stranger{1})
	case "Goexit":
		runtime.Goexit()
	case "exit":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3)
	case "overflow":
		debug.SetMaxStack(1 << 20)
		return fmt.Sprint(descend(0)), nil
	case "count":
		globalN++
		return strconv.Itoa(globalN), nil
	case "booted":
		return booted.Get(ctx)
	case "context":
		_, limited := ctx.Deadline()
		return fmt.Sprint(limited, trace.SpanContextFromContext(ctx).TraceID()), nil
	case "long":
		return strings.Repeat("x", 2000), nil
	}
	return strconv.Itoa(a.ID), nil
}

func descend(n int) int {
	if n < 0 {
		return 0
	}
	return descend(n+1) + 1
}

// A scene is a test with a pool, and a folder through which it sees the workers.
type scene struct {
	*testing.T
	ctx  context.Context
	dir  string
	pool *threadpool.Pool
}

func newScene(t *testing.T) *scene {
	t.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1") // for the processes that it starts
	return &scene{T: t, ctx: testutil.Start(t), dir: t.TempDir()}
}

func (s *scene) use(p *threadpool.Pool, err error) *scene {
	s.Helper()
	require.NoError(s, err)
	s.pool = p
	s.Cleanup(func() {
		s.release()
		require.NoError(s, p.Shutdown(s.ctx))
	})
	return s
}

func (s *scene) processes(workers int, opts ...remote.Option) *scene {
	return s.use(remote.Processes(s.ctx, workers, append(opts, quiet)...))
}

func (s *scene) dial(addrs []string, opts ...remote.Option) *scene {
	return s.use(remote.Dial(s.ctx, addrs, append(opts, secret, quiet)...))
}

// play starts the test binary in a role, and returns it with the first line it prints.
func (s *scene) play(part string) (*exec.Cmd, string) {
	cmd, next := s.playWith(part, nil)
	return cmd, next()
}

// playWith returns a function that reads the next line instead.
func (s *scene) playWith(part string, attr *syscall.SysProcAttr) (cmd *exec.Cmd, next func() string) {
	cmd = exec.Command(os.Args[0])
	cmd.SysProcAttr = attr
	cmd.Env, cmd.Stderr = append(os.Environ(), role+"="+part), os.Stderr
	in, out := testutil.Must(cmd.StdinPipe()), testutil.Must(cmd.StdoutPipe())
	require.NoError(s, cmd.Start())
	s.Cleanup(func() { _, _, _ = in.Close(), cmd.Process.Kill(), cmd.Wait() })
	lines := bufio.NewReader(out)
	return cmd, func() string {
		line, err := lines.ReadString('\n')
		require.NoError(s, err)
		return strings.TrimSpace(line)
	}
}

// nodes starts n nodes of one worker each, and returns their addresses by process id.
func (s *scene) nodes(n int) (addrs []string, byPID map[int]string) {
	byPID = map[int]string{}
	for range n {
		cmd, addr := s.play("node 127.0.0.1:0")
		addrs, byPID[cmd.Process.Pid] = append(addrs, addr), addr
	}
	return addrs, byPID
}

// serve runs a node in this process.
func (s *scene) serve(p *threadpool.Pool, opts ...remote.Option) (addr string, stop func() error) {
	return s.serveAt("127.0.0.1:0", p, opts...)
}

func (s *scene) serveAt(at string, p *threadpool.Pool, opts ...remote.Option) (addr string, stop func() error) {
	ctx, cancel := context.WithCancel(s.ctx)
	listening, state := future.New[string]()
	served := future.Then(future.Completed(0), func(int) (int, error) {
		return 0, remote.Serve(ctx, at, p, append(opts, remote.WithOnListen(func(a net.Addr) { _ = state.Complete(a.String()) }))...)
	})
	stop = func() error {
		cancel()
		_, err := served.Await(s.ctx)
		return err
	}
	s.Cleanup(func() { _ = stop(); p.Close() })
	return testutil.Must(listening.Await(s.ctx)), stop
}

func (s *scene) start(do string, id int) *future.Future[string] {
	s.Helper()
	f, err := threadpool.Submit(s.ctx, s.pool, perform, act{do, s.dir, id})
	require.NoError(s, err)
	return f
}

func (s *scene) do(do string) (string, error) { return call(s, perform, act{Do: do}) }

func call[A, R any](s *scene, fn func(context.Context, A) (R, error), arg A) (v R, err error) {
	f, err := threadpool.Submit(s.ctx, s.pool, fn, arg)
	if err != nil {
		return v, err
	}
	return f.Await(s.ctx)
}

func (s *scene) failure(f *future.Future[string]) error {
	s.Helper()
	_, err := f.Await(s.ctx)
	require.Error(s, err)
	require.True(s, f.IsCompleted(), "the wait ended, not the task")
	return err
}

// why waits for what a "say why" has written.
func (s *scene) why() string {
	var text []byte
	testutil.Until(s, "the task has said why it ended", func() bool {
		text, _ = os.ReadFile(filepath.Join(s.dir, "why"))
		return len(text) > 0
	})
	return string(text)
}

// runs returns the process id of each run of an act.
func (s *scene) runs(id int) (pids []int) {
	text, _ := os.ReadFile(filepath.Join(s.dir, strconv.Itoa(id)))
	for field := range strings.FieldsSeq(string(text)) {
		pids = append(pids, testutil.Must(strconv.Atoi(field)))
	}
	return pids
}

// running waits until an act has started, and returns its process id.
func (s *scene) running(id int) int {
	s.Helper()
	testutil.Until(s, "the task starts", func() bool { return len(s.runs(id)) > 0 })
	return s.runs(id)[0]
}

func (s *scene) release() {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, "release"), nil, 0o600))
}

// warm has the pool learn that perform is quick, so that it sends tasks ahead.
func (s *scene) warm() { testutil.Must(threadpool.Map(s.ctx, s.pool, make([]act, 300), perform)) }
