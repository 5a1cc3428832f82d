package cluster

// End stops a member at once.
func End(m *Member) { m.end(errLeft) }

// Tables returns how many entries m has that should go with the actors and Refs that they are for.
func Tables(m *Member) (n int) {
	for range m.routes.Range {
		n++
	}
	for range m.slots.Range {
		n++
	}
	m.exports.mu.Lock()
	n += len(m.exports.byID)
	m.exports.mu.Unlock()
	for _, s := range m.sessions() {
		s.mu.Lock()
		n += len(s.channels) + len(s.waiting) + len(s.askers) + s.unhandled
		s.mu.Unlock()
	}
	return n
}
