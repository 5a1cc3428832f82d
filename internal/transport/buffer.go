package transport

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// largeSize is the length from which memory is reused, and is passed along rather
// than copied.
const largeSize = 4 << 10

// spare holds *[]byte, by the bit length of their capacity. Reuse spares a large value
// the page faults of fresh memory, and lets a result take the place of its argument.
var spare [bits.UintSize]sync.Pool

// Alloc returns an empty slice with room for size bytes.
func Alloc(size int) []byte {
	if size < largeSize {
		return make([]byte, 0, size)
	}
	// Rounding up lets one buffer hold a value with any of the fields that go with it.
	size = (size + 2*largeSize) &^ (largeSize - 1)
	if b, ok := spare[bits.Len(uint(size))].Get().(*[]byte); ok && cap(*b) >= size-largeSize {
		return (*b)[:0]
	}
	return make([]byte, 0, size)
}

// Free lets Alloc reuse b, to which nothing else may refer.
func Free(b []byte) {
	if cap(b) >= largeSize {
		spare[bits.Len(uint(cap(b)))].Put(new(b))
	}
}

// A Buffer is bytes that have one owner, and that an [Outbox] can borrow.
type Buffer struct {
	Data      []byte
	borrowers atomic.Int32
}

// Release gives up the owner's or a borrower's use of b. The last frees the bytes.
func (b *Buffer) Release() {
	if cap(b.Data) >= largeSize && b.borrowers.Add(-1) < 0 {
		Free(b.Data)
		b.Data = nil
	}
}
