package queue

// exclusive runs fn with both ends locked. fn returns the new head.
func (q *Queue[T]) exclusive(fn func(r *ring[T], head, tail uint64) uint64) {
	tail := lock(&q.tail)
	head := lock(&q.head)
	unlock(&q.head, fn(q.ring.Load(), head, tail))
	unlock(&q.tail, tail)
}

// Extract removes the items for which drop reports true, and returns them in
// order. drop runs with the queue locked.
func (q *Queue[T]) Extract(drop func(T) bool) []T {
	var dropped []T
	q.exclusive(func(r *ring[T], head, tail uint64) uint64 {
		var kept []T
		for pos := head; pos < tail; pos++ {
			var zero T
			s := r.at(pos)
			if drop(s.item) {
				dropped = append(dropped, s.item)
			} else {
				kept = append(kept, s.item)
			}
			s.item = zero
		}
		// The survivors close ranks at the tail, where the stamps already fit.
		head = tail - uint64(len(kept))
		for i, v := range kept {
			r.at(head + uint64(i)).item = v
		}
		return head
	})
	q.room.Notify()
	return dropped
}

// Since returns the items pushed at or after position from that are still
// queued, perhaps with some older ones, and the position to pass next time.
func (q *Queue[T]) Since(from uint64) (items []T, next uint64) {
	q.exclusive(func(r *ring[T], head, tail uint64) uint64 {
		for pos := max(from, head); pos < tail; pos++ {
			items = append(items, r.at(pos).item)
		}
		next = tail
		return head
	})
	return items, next
}

// Trim frees the ring of an empty queue if it has more than keep slots.
func (q *Queue[T]) Trim(keep int) {
	if r := q.ring.Load(); r == nil || len(r.slots) <= keep {
		return
	}
	q.exclusive(func(_ *ring[T], head, tail uint64) uint64 {
		if head == tail {
			q.ring.Store(nil)
		}
		return head
	})
}

// Freeze calls fn while nothing can be pushed or popped, with the number of
// items there have ever been and the number there are.
func (q *Queue[T]) Freeze(fn func(pushed, held int64)) {
	q.exclusive(func(_ *ring[T], head, tail uint64) uint64 {
		fn(int64(tail), int64(tail-head))
		return head
	})
}
