package main

import (
	"context"
	"strconv"
	"sync"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

// A config is what each worker boots with.
type config struct {
	Prelude string // runs first in every interpreter
	Faulty  bool
}

// A host is one worker's interpreters.
type host struct {
	config
	tenants map[string]*interp
}

var hosts = actor.NewLocal[*host](nil)

// boot tries the prelude out, so that a bad one fails the reload and not the tenants' scripts.
func boot(ctx context.Context, cfg config) error {
	h := &host{cfg, map[string]*interp{}}
	if err := hosts.Set(ctx, h); err != nil {
		return err
	}
	_, err := run(ctx, request{})
	return err
}

// Close is called on the worker's thread, as Tcl requires.
func (h *host) Close() {
	if actor.LastPanic() != nil {
		return // which may have cut Tcl short in mid-call; better to leak than to free that
	}
	for _, in := range h.tenants {
		in.close()
	}
	finalizeThread()
}

// A request is a tenant's script.
type request struct{ Tenant, Script string }

func run(ctx context.Context, r request) (string, error) {
	h, err := hosts.Get(ctx)
	if err != nil {
		return "", err
	}
	if h.tenants[r.Tenant] == nil {
		h.tenants[r.Tenant] = newInterp(h.Faulty)
		if _, err := h.eval(ctx, request{r.Tenant, h.Prelude}); err != nil {
			h.forget(r.Tenant)
			return "", err
		}
	}
	return h.eval(ctx, r)
}

func (h *host) eval(ctx context.Context, r request) (string, error) {
	in := h.tenants[r.Tenant]
	stop := threadpool.OnCancel(ctx, in.interrupt)
	result, err := in.eval(r.Script, func(name string) (string, error) { return count(ctx, counter{r.Tenant, name}) })
	if stop() {
		// The interrupt may have come just after the script ended, and would then hit the next.
		h.forget(r.Tenant)
		return "", context.Cause(ctx)
	}
	return result, err
}

func (h *host) forget(tenant string) {
	if in := h.tenants[tenant]; in != nil {
		in.close()
		delete(h.tenants, tenant)
	}
}

// A counter is one of a tenant's named numbers.
type counter struct{ Tenant, Name string }

// counters is an actor whose numbers outlive the interpreters. With -processes each worker
// process has its own, which ends with it.
var counters = sync.OnceValues(func() (*actor.Ref[counter, int], error) {
	return actor.Spawn(context.Background(), newCounters, struct{}{}, actor.WithoutPinning())
})

func newCounters(context.Context, struct{}) (actor.Actor[counter, int], error) {
	counts := map[counter]int{}
	return actor.Func[counter, int](func(_ context.Context, c counter) (int, error) {
		counts[c]++
		return counts[c], nil
	}), nil
}

// count is the Tcl command of that name. C calls it in the middle of a script.
func count(ctx context.Context, c counter) (string, error) {
	ref, err := counters()
	if err != nil {
		return "", err
	}
	n, err := ref.Ask(ctx, c)
	return strconv.Itoa(n), err
}
