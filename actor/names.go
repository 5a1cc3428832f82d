package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"

	"github.com/cloister-go/cloister/internal/mailbox"
	"github.com/cloister-go/cloister/internal/remoteref"
	"github.com/cloister-go/cloister/internal/taskctx"
)

// A kind is what the actors of one constructor have in common.
type kind struct {
	name       string
	labels     *mailbox.Labels
	attributes metric.MeasurementOption
	checked    *atomic.Pointer[[]reflect.Type] // the types of instance whose hooks are in order
	target     remoteref.Target                // nil unless the actor is elsewhere; see remote.go
	instance   string                          // the name of the one actor that has this copy of a cluster's kind
}

func newKind(name string) *kind {
	return &kind{name: name, labels: mailbox.NewLabels("cloister.actor", name), attributes: typeAttribute(name), checked: new(atomic.Pointer[[]reflect.Type])}
}

var kinds sync.Map // code pointer → *kind

func kindOf(constructor any) *kind {
	pc := reflect.ValueOf(constructor).Pointer()
	k, ok := kinds.Load(pc)
	if !ok {
		name := path.Base(runtime.FuncForPC(pc).Name())
		k, _ = kinds.LoadOrStore(pc, newKind(name))
	}
	return k.(*kind)
}

var serials atomic.Int64

// String numbers an actor that has no name, the first time that one is needed.
func (n *node) String() string {
	if name := cmp.Or(n.cfg.name, n.cfg.kind.instance); name != "" {
		return name
	}
	if n.serial.Load() == 0 {
		n.serial.CompareAndSwap(0, serials.Add(1))
	}
	return n.cfg.kind.name + "#" + strconv.FormatInt(n.serial.Load(), 10)
}

// nodeIn returns the actor that lives in m, or nil.
func nodeIn(m *mailbox.Mailbox) *node {
	if m != nil {
		if p, ok := m.Handler().(typed); ok {
			return p.self()
		}
	}
	return nil
}

// nodeOf returns the actor that ctx belongs to, or nil.
func nodeOf(ctx context.Context) *node { return nodeIn(mailbox.Of(taskctx.OwnerOf(ctx))) }

var errNoActor = errors.New("actor: the context is not an actor's; use the one given to a constructor or to Receive")

// Self returns the Ref of the actor that ctx belongs to.
func Self[M, R any](ctx context.Context) (*Ref[M, R], error) {
	n := nodeOf(ctx)
	if n == nil {
		return nil, errNoActor
	}
	return refOf[M, R](n)
}

var names sync.Map // name → *node

// Lookup returns the live actor that was spawned [WithName]. If its constructor is still
// running, messages to it queue.
func Lookup[M, R any](name string) (*Ref[M, R], error) {
	n, ok := names.Load(name)
	if !ok {
		return nil, fmt.Errorf("%w: no live actor is named %q", ErrNotFound, name)
	}
	return refOf[M, R](n.(*node))
}

func refOf[M, R any](n *node) (*Ref[M, R], error) {
	p, ok := n.box.Handler().(*process[M, R])
	if !ok {
		return nil, fmt.Errorf("actor: %s is a %T, not a %v; use its message and reply types", n, n.typed().anyRef(), reflect.TypeFor[*Ref[M, R]]())
	}
	return p.ref, nil
}
