package actor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Start implements mailbox.Handler.
func (p *process[M, R]) Start(ctx context.Context) error {
	restart := p.vacant // a sibling can bring that about even before the first start
	if restart && !p.awaitTurnToStart() {
		return nil // it is to stop or restart again first
	}
	if err := p.cfg.boot.Run(ctx, &p.box); err != nil {
		return err
	}
	instance, err := p.create.construct(ctx, &p.box)
	if err != nil {
		return err
	}
	if p.instance = instance; instance == nil {
		return errors.New("the constructor returned a nil Actor and no error")
	}
	if err := p.cfg.kind.checkHooks(reflect.TypeOf(instance)); err != nil {
		return err
	}
	if err := p.begin(instance); err != nil {
		return err
	}
	if p.cfg.idleTimeout > 0 {
		p.startIdleTimer()
	}
	if restart {
		p.passTurnToStart()
	}
	return nil
}

var hooks = []reflect.Type{reflect.TypeFor[Stopper](), reflect.TypeFor[Drainer](), reflect.TypeFor[Idler]()}

// checkHooks returns an error if t has a method with a hook's name that is not that hook.
func (k *kind) checkHooks(t reflect.Type) error {
	var checked []reflect.Type
	if known := k.checked.Load(); known != nil {
		if checked = *known; slices.Contains(checked, t) {
			return nil
		}
	}
	pointer := t
	if t.Kind() != reflect.Pointer {
		pointer = reflect.PointerTo(t)
	}
	for _, hook := range hooks {
		name := hook.Method(0).Name
		if _, has := pointer.MethodByName(name); has && !t.Implements(hook) {
			return fmt.Errorf("the %s of a %v would never be called; declare it as in %v, and return a pointer if its receiver is one", name, t, hook)
		}
	}
	k.checked.Store(new(append(slices.Clip(checked), t)))
	return nil
}

// Stop implements mailbox.Handler.
func (p *process[M, R]) Stop(final bool) {
	if final {
		p.seal()
		p.dropAll()
		p.create = nil
	} else {
		p.awaitTurnToStop()
	}
	p.abortChildren()
	cause := p.end()
	hook, ok := p.instance.(Stopper)
	if p.instance = nil; ok {
		p.box.Guard(func() { hook.OnStop(context.WithoutCancel(p.box.Context()), cause) }, nil)
	}
	if final {
		p.flushLog()
		return
	}
	p.box.CloseResources() // before an older sibling stops
	if p.vacate(); p.queue.Closed() {
		if p.skipRestartOrder(); !p.queue.HasItem() {
			p.box.Stop() // it has drained, so there is no backoff to wait out
		}
	}
}

// seal refuses every message from now on, and ends the timers that would send one.
func (p *process[M, R]) seal() {
	p.close()
	p.mu.Lock()
	p.sealed = true
	p.mu.Unlock()
	p.endTimers()
}

func (p *process[M, R]) dropAll() {
	defer p.queue.Trim()
	if !p.queue.HasItem() && p.agenda == nil {
		return
	}
	why, untold := p.stoppedError(), 0
	if p.agenda != nil {
		p.agenda.dropStash(&p.node)
	}
	var e envelope[M, R]
	for p.queue.TryPop(&e) {
		if p.drop(e, why) {
			untold++
		}
	}
	p.logDeadLetters(untold, why)
}

// begin records that the constructor has made instance, unless that cannot take the word
// that the constructor asked for.
func (n *node) begin(instance any) error {
	_, watcher := instance.(Watcher)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deaf = !watcher; n.rare != nil {
		if n.deaf && len(n.rare.watching)+len(n.rare.watchingPIDs) > 0 {
			return errDeaf
		}
		n.rare.restarts.Started(true)
	}
	if n.born.Store(true); n.started != nil {
		n.started.Settle(nil)
		n.started = nil
	}
	return nil
}

// end ends what belongs to an instance, and returns the failure that ended it, or nil.
func (n *node) end() (cause error) {
	if a := n.agenda; a != nil {
		if a.idleTimer != nil {
			a.idleTimer.Stop()
		}
		a.stopRemoteTicks()
		a.handled, a.idleTimer, a.draining, a.stopping = false, nil, false, nil
	}
	n.mu.Lock()
	r := n.rare
	if r == nil {
		n.mu.Unlock()
		return nil
	}
	if cause = r.cause; cause == nil {
		cause = r.lastFail
	}
	refs, pids := r.watching, r.watchingPIDs
	r.watching, r.watchingPIDs, r.lastFail, r.reported = nil, nil, nil, false
	n.mu.Unlock()
	n.endWatches(refs, pids)
	return cause
}
