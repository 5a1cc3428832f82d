package node

import (
	"context"
	"errors"
	"time"

	"github.com/cloister-go/cloister/internal/await"
	"github.com/cloister-go/cloister/internal/fault"
	"github.com/cloister-go/cloister/internal/park"
	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
	"github.com/cloister-go/cloister/threadpool/remote/internal/dispatch"
)

// A job is a client's task in the node's own pool. The worker that runs it decodes the argument
// and encodes the result, so neither is copied on the node, and a pool of processes contains
// whatever harm they do.
type job struct {
	session  *session
	id       uint64
	arrived  time.Duration
	deadline *transport.Deadline
	future   *await.Future[answer]
	watch    park.Link
	// recalled says that it was withdrawn before it started.
	recalled bool

	// These pass to a thread that runs it, and back with the future.
	record, body []byte
	answer       answer
	inline       [48]byte // holds a short record, and then a short result
}

// An answer is what a task that has returned gives the node.
type answer struct {
	Result []byte
	Took   time.Duration
}

// keep returns a record as memory of the job's own.
func (j *job) keep(p *transport.Parser, record []byte) []byte {
	if len(record) <= len(j.inline) {
		return append(j.inline[:0], record...)
	}
	return p.Keep(record)
}

// post queues the job, which takes over record.
func (j *job) post(e *pool.Engine, record []byte) (err error) {
	var ctx context.Context
	if ctx, j.deadline, j.body, err = transport.ParseContext(record); err != nil {
		return err
	}
	if j.record, j.arrived = record, park.Now(); e.Local() {
		j.future, err = pool.Post(ctx, e, runOnThread, j)
	} else {
		j.future, err = pool.Post(ctx, e, runInProcess, j.body)
		j.free()
	}
	if err != nil {
		j.deadline.Release()
		return err
	}
	j.watch.Waker = j
	j.future.Notify(&j.watch)
	return nil
}

// stopDeadline releases the timer of the job's deadline, once nothing runs under it.
func (j *job) stopDeadline() {
	if j.deadline != nil {
		j.deadline.ReleaseAfter(pool.ContextOf(j.future))
	}
}

func (j *job) free() {
	transport.Free(j.record)
	j.record, j.body = nil, nil
}

// runOnThread leaves its answer in the job, where it needs no copy.
func runOnThread(ctx context.Context, j *job) (none answer, err error) {
	j.answer, err = run(ctx, j.body, j.free, j.inline[:0])
	return none, err
}

func runInProcess(ctx context.Context, body []byte) (answer, error) {
	return run(ctx, body, func() { transport.Free(body) }, nil)
}

func run(ctx context.Context, body []byte, done func(), buf []byte) (answer, error) {
	began := park.Now()
	result, err := call.ForNodes.Run(ctx, body, done, buf)
	return answer{result, park.Now() - began}, err
}

// Wake is called when the job's future has its outcome.
func (j *job) Wake() { j.session.ended(j) }

// report adds the outcome of a job that has ended to out.
func (j *job) report(out *transport.Outbox) {
	a, err := j.future.Result()
	kind := transport.Returned
	switch {
	case j.recalled || pool.Withdrawn(j.future):
		kind = transport.Declined
	case err != nil:
		a.Took = park.Now() - j.arrived
		kind, a.Result = encodeError(err)
	case j.session.server.Pool.Local():
		a = j.answer
	}
	var head [10]byte
	out.AddOwned(kind, j.id, dispatch.AppendTook(head[:0], a.Took), a.Result)
}

// encodeError runs a type's own methods, on values that a peer may have chosen.
func encodeError(err error) (kind transport.Kind, payload []byte) {
	fault.Run(func() { kind, payload = call.ForNodes.EncodeError(err) }, func(ex *supervision.RemoteException) {
		kind, payload = call.ForNodes.EncodeError(errors.New(ex.Error()))
	})
	return kind, payload
}
