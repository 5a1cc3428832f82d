package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// startTimeout bounds the time from a worker's start to its ServeIfWorker, unless the
// pool's timeout is longer. Its bootloader may then take as long as it needs.
const startTimeout = time.Minute

// A conn is the pool's side of the conversation with one worker process. It belongs to
// the goroutine of a dispatch.Worker.
type conn struct {
	*child
	backend *Backend
	flight  *dispatch.Flight
	parser  transport.Parser
	spinner spinner

	received time.Duration // when outcomes last were
	slept    bool          // since the last look for them

	ready      bool   // it has booted
	progressed bool   // a task has ended since the last tick
	retiring   bool   // it starts no more tasks
	restarting bool   // it starts none until its bootloader has run again
	overdue    uint64 // the task for which it is being killed

	watchdog transport.Watchdog
	beat     *time.Timer
	beating  bool // the timer is running
	moved    bool // bytes have, since the last beat
}

var (
	errExited  = errors.New("it has exited")
	errOverdue = errors.New("its task was canceled, and did not return")
)

// A refusal is the error of a worker's bootloader.
type refusal struct{ error }

// connect is the dispatch.Connector of worker processes.
func (b *Backend) connect(ctx context.Context, f *dispatch.Flight) (dispatch.Conn, error) {
	child, err := b.start(f.Wake)
	if err != nil {
		return nil, startError(err)
	}
	c := &conn{child: child, backend: b, flight: f, watchdog: transport.Watchdog{Timeout: b.cfg.Timeout}}
	c.beat, c.beating = time.NewTimer(transport.BeatInterval(b.cfg.Timeout)), true
	if err = c.boot(ctx); err == nil {
		b.umask.Store(c.memory.umask.Load())
		return c, nil
	}
	defer c.release()
	c.kill()
	if r, ok := errors.AsType[refusal](err); ok {
		err = r.error
	} else if errors.Is(err, errExited) {
		err = c.crash(nil)
	}
	return nil, fmt.Errorf("remote: %s did not start: %w", c.name(), err)
}

func (c *conn) name() string { return fmt.Sprint("worker process ", c.cmd.Process.Pid) }

func (c *conn) boot(ctx context.Context) error {
	c.flight.Slot.SetSystemID(uint64(c.cmd.Process.Pid))
	c.flight.Out.Add(transport.Hello, 0, c.backend.hello(c.flight.Slot))
	limit := max(startTimeout, c.backend.cfg.Timeout)
	for began := park.Now(); ; {
		c.flight.Events() // none of them matters before there are tasks
		c.flush()
		if err := c.receive(); err != nil || c.ready {
			return err
		}
		if c.memory.serving.Load() == 0 {
			if c.moved = true; park.Now()-began > limit { // it cannot answer yet
				return fmt.Errorf("it did not reach ServeIfWorker in %v", limit)
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := c.sleep(); err != nil {
			return errors.Join(c.receive(), err) // it may have said why
		}
	}
}

// Serve implements dispatch.Conn.
func (c *conn) Serve() error {
	defer c.release()
	defer c.beat.Stop()
	f := c.flight
	for {
		err := c.step()
		if err == nil && (f.Stopping() || c.retiring) && f.Len() == 0 {
			c.dismiss()
			return nil
		}
		if err == nil {
			err = c.wait()
		}
		if err != nil {
			return c.lose(err)
		}
	}
}

// step does all that can be done without waiting.
func (c *conn) step() error {
	f := c.flight
	events := f.Events()
	if events&^dispatch.Woken != 0 || c.due() {
		if err := c.receive(); err != nil {
			return err
		}
	}
	c.restarting = c.restarting && c.memory.restart.Load() != restarted
	if events&dispatch.Recalled != 0 {
		c.takeBack()
	}
	if events&dispatch.Tick != 0 {
		c.tick()
	}
	if events&dispatch.Review != 0 {
		if err := c.review(); err != nil {
			return err
		}
	}
	if !f.Stopping() && !c.retiring && !c.restarting {
		f.Fill(1, c.ahead())
	}
	c.flush()
	return nil
}

// ahead returns how much work the worker may have. While another is idle, that is no more than
// it could do in the time that the other takes to wake.
func (c *conn) ahead() time.Duration {
	if c.backend.idle.Load() > 0 {
		return 2 * spinTime
	}
	return dispatch.Ahead
}

func (c *conn) flush() {
	if c.memory.tasks.write(&c.flight.Out, c.bell) {
		c.moved = true
	}
}

// due reports whether to look for outcomes. Each look takes a cache line from the worker, so
// the more tasks it has, the more outcomes are left to gather.
func (c *conn) due() bool {
	const perTask = 2 * time.Microsecond
	waiting := time.Duration(c.flight.Len() - 1)
	return waiting <= 0 || c.slept || park.Now()-c.received > min(waiting*perTask, spinTime/2)
}

// receive handles the next bytes that the worker has written.
func (c *conn) receive() error {
	c.slept = false
	chunk := c.memory.outcomes.unread()
	if len(chunk) == 0 {
		return nil
	}
	if c.moved = true; c.flight.Len() > 1 {
		c.received = park.Now()
	}
	defer c.memory.outcomes.consume(len(chunk), c.bell)
	return c.parser.Parse(chunk, c)
}

// Begin implements transport.Handler.
func (c *conn) Begin(h transport.Header) { c.flight.Begin(h) }

// Handle implements transport.Handler.
func (c *conn) Handle(h transport.Header, body []byte) error {
	switch {
	case c.ready:
		c.progressed = true
		c.noticeRetirement() // so that it is counted by the time that the outcome is known
		return c.flight.Settle(h, body, c.report)
	case h.Kind == transport.Ready:
		c.ready = true
		return nil
	case h.Kind == transport.Refuse:
		return refusal{c.backend.cfg.Codec.DecodeRefusal(body)}
	}
	return transport.ErrProtocol
}

func (c *conn) noticeRetirement() {
	if !c.retiring && c.memory.retiring.Load() != 0 {
		c.retiring = true
		c.flight.Slot.CountRetirement()
		c.takeBack()
	}
}

func (c *conn) report(ex *supervision.RemoteException) {
	c.takeBack() // they need not wait for the handler, or for the bootloader to run again
	c.restarting = c.memory.restart.Load() != restarted
	c.flight.Report(c.name(), ex)
}

// takeBack returns the tasks that the worker has not started to the pool's queue.
func (c *conn) takeBack() {
	c.flight.Slot.StopWaiting() // so that the pool wakes some other worker for them
	c.flight.GiveBack(c.memory.next.Swap(c.flight.NextID()))
}

// tick takes back what waits behind a task that is running long.
func (c *conn) tick() {
	f := c.flight
	if f.Tick(); f.Len() > 1 && !c.progressed {
		c.takeBack()
		f.Stalled = true
	}
	c.progressed = false
}

// review acts on the tasks that are no longer wanted.
func (c *conn) review() error {
	cancels, overdue := c.flight.Review()
	if len(cancels)+len(overdue) == 0 {
		return nil
	}
	c.takeBack()
	c.flight.Stalled = true
	// Now it starts nothing more, so any task but its last has ended.
	last := c.flight.Last()
	for _, h := range cancels {
		if h.Number == last {
			c.signal(h.Kind, last)
		}
	}
	if slices.Contains(overdue, last) {
		c.overdue = last
		return errOverdue
	}
	return nil
}

// signal sends a record that reaches the worker even while it runs a task.
func (c *conn) signal(kind transport.Kind, id uint64) {
	_, _ = c.control.Write(transport.Header{Kind: kind, Number: id}.Append(nil)) // a death is noticed in other ways
}

// stirred reports whether there is something to do.
func (c *conn) stirred() bool {
	return c.flight.HasEvents() || c.due() && len(c.memory.outcomes.unread()) > 0 || !c.flight.Out.Empty() && len(c.memory.tasks.room()) > 0
}

// wait returns when there may be something to do, or with the reason why the worker is lost.
func (c *conn) wait() error {
	if c.stirred() {
		return nil
	}
	if c.flight.Len() > 0 && c.spinner.spin(c.poll) {
		return nil
	}
	return c.sleep()
}

func (c *conn) poll() bool {
	if c.flight.Len() > 1 {
		runtime.Gosched() // for those who have been given room, or a result
	}
	return c.stirred()
}

func (c *conn) sleep() error {
	tasks, outcomes := &c.memory.tasks, &c.memory.outcomes
	c.slept = true
	waiting := !c.ready || c.flight.Len() > 0 || c.restarting || c.dismissed.Load()
	if waiting {
		outcomes.readerAsleep.Store(1)
		defer outcomes.readerAsleep.Store(0)
	} else {
		c.backend.idle.Add(1)
		defer c.backend.idle.Add(-1)
	}
	if !c.flight.Out.Empty() {
		tasks.writerAsleep.Store(1)
		defer tasks.writerAsleep.Store(0)
	}
	if c.stirred() {
		return nil
	}
	// An idle worker is not watched, so that an idle pool takes no processor time.
	if waiting && !c.beating {
		c.beat.Reset(transport.BeatInterval(c.watchdog.Timeout))
		c.beating = true
	}
	select {
	case <-c.flight.Signal():
		return nil
	case <-c.exited:
		return errExited
	case <-c.beat.C:
		heard := c.rang.Swap(false) || c.moved || !waiting
		if c.beating, c.moved = false, false; waiting {
			c.signal(ping, 0)
		}
		return c.watchdog.Check(heard)
	}
}

// dismiss has an idle worker close its locals and exit. As on a thread, that may take any time, unless
// the pool is in a hurry or the worker is in its bootloader. Then it has the grace period.
func (c *conn) dismiss() {
	f := c.flight
	c.dismissed.Store(true)
	f.Out.Add(bye, 0, nil)
	var hurried time.Time // since when; zero if there is no hurry
	grace := time.AfterFunc(f.Config.Grace, f.Wake)
	defer grace.Stop()
	var err error
	for err == nil {
		f.Events()
		c.flush()
		switch {
		case !f.Halted() && c.memory.restart.Load() != rebooting:
			hurried = time.Time{}
		case hurried.IsZero():
			hurried = time.Now()
			grace.Reset(f.Config.Grace)
		case time.Since(hurried) >= f.Config.Grace:
			err = fmt.Errorf("it did not exit within %v; see remote.WithGracePeriod", f.Config.Grace)
			continue
		}
		err = c.sleep()
	}
	if !errors.Is(err, errExited) {
		slog.Warn("cloister: a worker is killed, and may not have closed its locals", "in", c.name(), "error", err)
		c.kill()
	}
}

// lose settles the tasks of a worker that has exited, or has to be killed because of cause.
func (c *conn) lose(cause error) error {
	f := c.flight
	c.takeBack()
	if c.kill(); errors.Is(cause, errExited) {
		cause = nil
	}
	f.Slot.CountRestart()
	for !errors.Is(cause, transport.ErrProtocol) && len(c.memory.outcomes.unread()) > 0 {
		if err := c.receive(); err != nil {
			cause = err
		}
	}
	crash := c.crash(cause)
	if c.overdue != 0 {
		f.Abandon(c.overdue, "so its process was killed")
	} else {
		f.Report(c.name(), crash)
	}
	f.Lose(crash)
	return crash
}
