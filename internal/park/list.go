package park

// A Waker is told that what it waits for may have happened. Wake must not block
// or run user code, and may be called when nothing has.
type Waker interface{ Wake() }

// WakerFunc makes a function a Waker.
type WakerFunc func()

// Wake calls f.
func (f WakerFunc) Wake() { f() }

// A Link holds a Waker's place in at most one List. The lock of the list's
// owner guards it.
type Link struct {
	Waker      Waker
	next, prev *Link
	shared     bool // its waiter is on a shared thread
	woken      bool // a WaitQueue woke it, and it has not been removed yet
}

// A List is a ring of Links. The zero List is empty.
type List struct{ head *Link }

// PushBack adds k at the end.
func (l *List) PushBack(k *Link) {
	if l.head == nil {
		k.next, k.prev, l.head = k, k, k
		return
	}
	k.next, k.prev = l.head, l.head.prev
	k.prev.next, k.next.prev = k, k
}

// PushFront adds k at the start.
func (l *List) PushFront(k *Link) {
	l.PushBack(k)
	l.head = k
}

// Remove takes k out, and reports whether it was in.
func (l *List) Remove(k *Link) bool {
	switch {
	case k.next == nil:
		return false
	case k.next == k:
		l.head = nil
	case l.head == k:
		l.head = k.next
	}
	k.prev.next, k.next.prev = k.next, k.prev
	k.next, k.prev = nil, nil
	return true
}

// PopFront takes out the first Link, or returns nil.
func (l *List) PopFront() *Link {
	k := l.head
	if k != nil {
		l.Remove(k)
	}
	return k
}

// Front returns the first Link, or nil.
func (l *List) Front() *Link { return l.head }

// After returns the Link that follows k, or nil.
func (l *List) After(k *Link) *Link {
	if k.next == l.head {
		return nil
	}
	return k.next
}
