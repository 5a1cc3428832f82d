package transport

// An Outbox is the records that wait to be sent, as a stream of bytes. Small ones lie
// side by side, so that one write sends many. The zero Outbox is empty.
type Outbox struct {
	inline []byte   // headers and small bodies
	sent   int      // how much of inline has gone
	large  []pasted // in order
}

// A pasted body belongs before inline[at].
type pasted struct {
	at   int
	body *Buffer
	sent int
}

// Add adds a record whose body is the given bytes.
func (o *Outbox) Add(kind Kind, number uint64, body []byte) {
	o.inline = append(Header{kind, number, len(body)}.Append(o.inline), body...)
}

// AddCopy adds a record whose body is a copy of head and then rest.
func (o *Outbox) AddCopy(kind Kind, number uint64, head, rest []byte) {
	if o.begin(kind, number, head, rest) {
		o.large = append(o.large, pasted{at: len(o.inline), body: &Buffer{Data: append(Alloc(len(rest)), rest...)}})
	}
}

// AddBuffer adds a record whose body is head and then rest. It borrows rest if that
// is large.
func (o *Outbox) AddBuffer(kind Kind, number uint64, head []byte, rest *Buffer) {
	if o.begin(kind, number, head, rest.Data) {
		rest.borrowers.Add(1)
		o.large = append(o.large, pasted{at: len(o.inline), body: rest})
	}
}

// AddOwned is AddBuffer for bytes that the caller has no more use for if they are large.
func (o *Outbox) AddOwned(kind Kind, number uint64, head, rest []byte) {
	if o.begin(kind, number, head, rest) {
		o.large = append(o.large, pasted{at: len(o.inline), body: &Buffer{Data: rest}})
	}
}

// begin adds a record, all but a rest that it reports to be large.
func (o *Outbox) begin(kind Kind, number uint64, head, rest []byte) (large bool) {
	o.inline = append(Header{kind, number, len(head) + len(rest)}.Append(o.inline), head...)
	if large = len(rest) >= largeSize; !large {
		o.inline = append(o.inline, rest...)
	}
	return large
}

// Empty reports whether everything has been sent.
func (o *Outbox) Empty() bool { return len(o.inline) == 0 }

// Len returns how many bytes are still to be sent.
func (o *Outbox) Len() int {
	n := len(o.inline) - o.sent
	for _, p := range o.large {
		n += len(p.body.Data) - p.sent
	}
	return n
}

// Backlog returns a number of records that o holds at least.
func (o *Outbox) Backlog() int { return len(o.large) + (len(o.inline)-o.sent)/(2*largeSize) }

// Read moves the next bytes to dst, and returns how many there were.
func (o *Outbox) Read(dst []byte) (n int) {
	for n < len(dst) && len(o.large) > 0 {
		next := &o.large[0]
		n += move(dst[n:], o.inline[:next.at], &o.sent)
		if n += move(dst[n:], next.body.Data, &next.sent); next.sent == len(next.body.Data) {
			next.body.Release()
			*next, o.large = pasted{}, o.large[1:]
		}
	}
	if len(o.large) == 0 {
		n += move(dst[n:], o.inline, &o.sent)
	}
	o.compact()
	return n
}

func move(dst, src []byte, sent *int) int {
	n := copy(dst, src[*sent:])
	*sent += n
	return n
}

// compact drops what has been sent, once that is most of inline.
func (o *Outbox) compact() {
	dropped := o.sent
	if len(o.large) > 0 {
		dropped = max(dropped-1, 0) // so that o is not Empty
	}
	if dropped < len(o.inline)-dropped {
		return
	}
	o.inline, o.sent = append(o.inline[:0], o.inline[dropped:]...), o.sent-dropped
	for i := range o.large {
		o.large[i].at -= dropped
	}
}
