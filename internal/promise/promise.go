// Package promise has values that are set once.
package promise

// An Outcome is a success or a failure that is set once. Whoever wins Claim calls Publish.
type Outcome struct {
	Latch
	err error
}

// Claim takes the right to Publish, and reports whether it was still free.
func (o *Outcome) Claim() bool { return !o.claimed.Swap(true) }

// Publish sets the outcome, which is a success if err is nil.
func (o *Outcome) Publish(err error) {
	if err != nil {
		o.err = err
	}
	o.Open()
}

// Settle is Claim and Publish, and reports whether it set the outcome.
func (o *Outcome) Settle(err error) bool {
	first := o.Claim()
	if first {
		o.Publish(err)
	}
	return first
}

// Err returns the failure. It is nil for a success, and while there is no outcome.
func (o *Outcome) Err() error {
	if !o.Ready() {
		return nil
	}
	return o.err
}

// A Value is an Outcome whose success has a value.
type Value[T any] struct {
	Outcome
	value T
}

// Publish sets the outcome: v, unless err is not nil.
func (p *Value[T]) Publish(v T, err error) {
	if err == nil {
		p.value = v
	}
	p.Outcome.Publish(err)
}

// Settle is Claim and Publish, and reports whether it set the outcome.
func (p *Value[T]) Settle(v T, err error) bool {
	first := p.Claim()
	if first {
		p.Publish(v, err)
	}
	return first
}

// Fail is Settle with an error.
func (p *Value[T]) Fail(err error) bool { return p.Outcome.Settle(err) }

// Result returns the outcome of a Value that is Ready.
func (p *Value[T]) Result() (T, error) { return p.value, p.err }
