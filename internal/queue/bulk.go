package queue

// Freeze calls fn while nothing can be pushed or popped, with the number of items there
// have ever been and the number there are.
func (q *Queue[T]) Freeze(fn func(pushed, held int64)) {
	q.tailMu.Lock()
	defer q.tailMu.Unlock()
	q.headMu.Lock()
	defer q.headMu.Unlock()
	fn(int64(q.tail), int64(q.tail-q.head.Load()))
}

// Extract removes the items for which drop reports true, and returns them in order. drop
// runs with the queue frozen.
func (q *Queue[T]) Extract(drop func(T) bool) (dropped []T) {
	q.Freeze(func(pushed, held int64) {
		var kept []T
		var zero T
		r := q.ring.Load()
		for pos := pushed - held; pos < pushed; pos++ {
			s := r.at(uint64(pos))
			if drop(s.item) {
				dropped = append(dropped, s.item)
			} else {
				kept = append(kept, s.item)
			}
			s.item = zero
		}
		// The survivors close ranks at the tail, where the stamps already fit.
		head := uint64(pushed) - uint64(len(kept))
		for i, v := range kept {
			r.at(head + uint64(i)).item = v
		}
		q.head.Store(head)
	})
	q.room.Notify()
	return dropped
}

// Since returns the items pushed at or after position from that are still queued, perhaps
// with some older ones, and the position to pass next time.
func (q *Queue[T]) Since(from int64) (items []T, next int64) {
	q.Freeze(func(pushed, held int64) {
		for pos := max(from, pushed-held); pos < pushed; pos++ {
			items = append(items, q.ring.Load().at(uint64(pos)).item)
		}
		next = pushed
	})
	return items, next
}
