package cluster

import (
	"log/slog"
	"reflect"
	"sync"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/remoteref"
)

// deadLetters reports the Tells that have failed, on a goroutine that exists while there are any,
// so that the handler may do anything and holds up no session.
type deadLetters struct {
	handler func(actor.DeadLetter) // nil to log them

	mu      sync.Mutex // guards the rest
	pending []deadLetter
	idle    chan struct{} // closed when the goroutine ends; nil if there is none
}

type deadLetter struct {
	to     *route
	value  []byte
	reason error
}

func (d *deadLetters) add(to *route, value []byte, reason error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending = append(d.pending, deadLetter{to, value, reason}); d.idle == nil {
		d.idle = make(chan struct{})
		go d.report()
	}
}

// flushed returns a channel that is closed when all so far have been reported.
func (d *deadLetters) flushed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle != nil {
		return d.idle
	}
	done := make(chan struct{})
	close(done)
	return done
}

func (d *deadLetters) take() (batch []deadLetter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if batch, d.pending = d.pending, nil; len(batch) == 0 {
		close(d.idle)
		d.idle = nil
	}
	return batch
}

func (d *deadLetters) report() {
	for batch := d.take(); len(batch) > 0; batch = d.take() {
		if d.handler == nil {
			slog.Warn("cloister: dead letters", "count", len(batch), "first_actor", batch[0].to.String(), "first_reason", batch[0].reason)
			continue
		}
		for _, letter := range batch {
			if err := guard(func() error { d.handler(letter.open()); return nil }); err != nil {
				slog.Error("cloister: the cluster's dead letter handler has panicked", "error", err)
			}
		}
	}
}

// open decodes the message, which is left nil if this member cannot.
func (l deadLetter) open() actor.DeadLetter {
	letter := actor.DeadLetter{Actor: l.to.String(), Reason: l.reason}
	value := reflect.New(remoteref.TypesOf(reflect.TypeOf(l.to.ref))[0])
	if handles := (importer{member: l.to.member}); handles.decode(l.value, value.Interface()) == nil {
		letter.Message = value.Elem().Interface()
	}
	return letter
}
