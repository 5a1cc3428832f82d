package queue

// A queue that is diverted lets its owner choose the order. TryPop then fails. Instead the
// owner moves the items out with Collect, and calls Free as it disposes of each. An item
// keeps its place until then, so Len and the limit go on counting it.
//
// The owner's calls of Collect, Free, Restore and Extract do not overlap, and it calls Extract
// only while it holds no item.

// Divert makes TryPop fail for every item that is pushed from now on, and those before it.
func (q *Queue[T]) Divert() {
	if !q.diverted.Load() {
		q.diverted.Store(true)
	}
}

// Diverted reports whether the queue is diverted.
func (q *Queue[T]) Diverted() bool { return q.diverted.Load() }

// Restore ends the diversion, unless needed reports true after that. It reports whether it did.
// Whoever makes needed true then calls Divert, so one of the two sees the other.
func (q *Queue[T]) Restore(needed func() bool) bool {
	q.headMu.Lock()
	defer q.headMu.Unlock()
	if q.diverted.Store(false); needed() {
		q.diverted.Store(true)
		return false
	}
	return true
}

// HasUncollected reports whether Collect would find an item. It takes no lock.
func (q *Queue[T]) HasUncollected() bool {
	for {
		next := q.firstUncollected()
		if r := q.ring.Load(); r != nil && r.at(next).stamp.Load() == next+1 {
			return true
		}
		if q.firstUncollected() == next {
			return false
		}
	}
}

func (q *Queue[T]) firstUncollected() uint64 { return max(q.collected.Load(), q.head.Load()) }

// Collect appends the items that it has not returned before to dst.
func (q *Queue[T]) Collect(dst []T) []T {
	q.headMu.Lock()
	defer q.headMu.Unlock()
	var zero T
	r, pos := q.ring.Load(), q.firstUncollected()
	for ; r != nil && r.at(pos).stamp.Load() == pos+1; pos++ {
		dst = append(dst, r.at(pos).item)
		r.at(pos).item = zero
	}
	q.collected.Store(pos)
	return dst
}

// Free gives up the place of a collected item. The owner then calls OfferRoom.
func (q *Queue[T]) Free() { q.head.Add(1) }
