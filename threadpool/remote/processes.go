package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"os"
	"os/exec"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/cloister-go/cloister/internal/osthread"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote/internal/link"
)

// startTimeout bounds the time from a worker process's start to its ServeIfWorker.
const startTimeout = time.Minute

// Processes returns a pool of that many worker processes; 0 means GOMAXPROCS. Each is
// this same program, started with the same arguments, environment and output, and runs
// one task at a time on a pinned thread. The program must call [ServeIfWorker].
//
// If a worker crashes, exits, is killed or freezes, the task that it was running fails
// with a *supervision.RemoteException whose value is a [*Crash]. Another process takes
// its place, and no other task is affected. Workers end when this process does,
// however it does.
//
// ctx bounds the start, and nothing more.
func Processes(ctx context.Context, workers int, opts ...Option) (*threadpool.Pool, error) {
	if !servesIfWorker.Load() || os.Getenv(workerMark) != "" {
		return nil, errors.New("remote: ServeIfWorker has not been called; make remote.ServeIfWorker() the first line of main, or of TestMain")
	}
	workers, err := pool.Size(workers)
	if err != nil {
		return nil, err
	}
	cfg, err := configure(forProcesses, opts)
	if err != nil {
		return nil, err
	}
	c := newCrew(cfg, 0)
	c.spawn = func(ctx context.Context) (*peer, error) { return startProcess(ctx, cfg) }
	return c.open(c.engine.Resize(ctx, workers))
}

// A process is a worker process, as its parent sees it.
type process struct {
	cfg      *config
	cmd      *exec.Cmd
	output   tail
	exited   chan struct{}
	links    chan *link.Link
	cleanups []func()
}

func startProcess(ctx context.Context, cfg *config) (_ *peer, err error) {
	p := &process{cfg: cfg, exited: make(chan struct{}), links: make(chan *link.Link)}
	defer func() {
		if err != nil {
			p.release()
			err = fmt.Errorf("remote: a worker process did not start: %w", err)
		}
	}()
	j, err := p.launch()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it did not reach ServeIfWorker in %v", startTimeout))
	defer cancel()
	select {
	case l := <-p.links:
		w := &peer{name: fmt.Sprint("worker process ", p.cmd.Process.Pid), link: l, journal: j, end: p.end, release: p.release}
		for slot := range uint64(journalSlots) {
			w.slots = append(w.slots, slot)
		}
		return w, nil
	case <-p.exited:
		return nil, fmt.Errorf("it ended before ServeIfWorker connected: %w", p.crash(nil))
	case <-ctx.Done():
		p.kill()
		return nil, context.Cause(ctx)
	}
}

// launch starts the process. Its address and its throwaway secret reach it in the
// journal, so they are in no command line and no environment.
func (p *process) launch() (*journal, error) {
	secret := []byte(rand.Text() + rand.Text())
	creds, err := secretTLS(secret)
	if err != nil {
		return nil, err
	}
	listener, err := link.Listen("127.0.0.1:0", creds, p.accept)
	if err != nil {
		return nil, err
	}
	p.cleanups = append(p.cleanups, listener.Close)

	file, remove, err := scratchFile()
	if err != nil {
		return nil, err
	}
	p.cleanups = append(p.cleanups, func() { _ = file.Close(); remove() })
	if err := file.Truncate(journalSlots * slotSize); err != nil {
		return nil, err
	}
	j, err := openJournal(file)
	if err != nil {
		return nil, err
	}
	p.cleanups = append(p.cleanups, j.close)
	copy(j.memory, protowire.AppendBytes(protowire.AppendString(nil, listener.Addr.String()), secret))

	if p.cmd, err = selfCommand(); err != nil {
		return nil, err
	}
	p.cmd.Args, p.cmd.Env = os.Args, append(os.Environ(), workerMark+"=1")
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = file, os.Stdout, &p.output
	p.cmd.WaitDelay = time.Second // for output that a grandchild holds open
	return j, p.start()
}

// start runs the command from a thread that lives as long as it does, because Linux
// ties a child to the thread that started it.
func (p *process) start() error {
	if err := osthread.Reserve(1); err != nil {
		return err
	}
	started := make(chan error)
	osthread.Go(func() {
		defer close(p.exited)
		defer osthread.Release(1)
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // ProcessState tells how it ended
		}
	})
	return <-started
}

func (p *process) accept(l *link.Link) {
	select {
	case p.links <- l:
	case <-p.exited:
		l.Close(link.ErrHungUp)
		_ = l.Run(0, func(byte, []byte) error { return nil }) // to release it
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// end sees the process out after its link has ended because of err.
func (p *process) end(err error, dismissed bool) error {
	// One that closed the link itself is on its way out, and has a status to give.
	patience := time.Duration(0)
	if dismissed || link.PeerEnded(err) {
		patience = p.cfg.grace
	}
	select {
	case <-p.exited:
		err = nil
	case <-time.After(patience):
		p.kill()
	}
	return p.crash(err)
}

func (p *process) release() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}
