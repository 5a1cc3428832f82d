package remote

import (
	"encoding/binary"
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/cloister-go/cloister/internal/value/layout"
)

// A journal is memory that a pool shares with one worker process, and can still read
// when that has died. Tiny tasks are sent ahead and their results come back in
// batches, so without it a crash would leave unknown which had started, and would
// lose the results of those that had finished.
//
// Each order has a slot, whose word holds the order's id and its stage:
//
//	sent → (pool) free                        taken back; it never starts
//	sent → (worker) running → kept or posted  → (pool) free
//
// The two swaps from sent exclude each other, which is what makes a task run at most
// once. The id keeps a stale order off a slot that has been reused. Before the first
// order, the memory carries the worker's address and credentials.
type journal struct{ memory mmap.MMap }

const (
	journalSlots = 512
	slotSize     = 512
	slotHeader   = 8 + 2 // the word, and the length of what is kept
)

type stage uint64

const (
	free stage = iota
	sent
	running
	kept   // finished, and the outcome is in the slot
	posted // finished, and the outcome is too large for it
)

func word(id uint64, s stage) uint64 { return id<<3 | uint64(s) }

func openJournal(f *os.File) (*journal, error) {
	memory, err := mmap.MapRegion(f, journalSlots*slotSize, mmap.RDWR, 0, 0)
	return &journal{memory}, err
}

func (j *journal) close() { _ = j.memory.Unmap() } // nothing depends on it

func (j *journal) slot(n uint64) []byte { return j.memory[n%journalSlots*slotSize:][:slotSize] }

func (j *journal) word(slot uint64) *atomic.Uint64 { return layout.AtomicAt(j.slot(slot)) }

func (j *journal) set(slot, id uint64, s stage) { j.word(slot).Store(word(id, s)) }

func (j *journal) at(slot, id uint64, s stage) bool { return j.word(slot).Load() == word(id, s) }

// leave moves an order that has been sent to s, unless the other side was first.
func (j *journal) leave(slot, id uint64, s stage) bool {
	return j.word(slot).CompareAndSwap(word(id, sent), word(id, s))
}

// keep records that an order has finished, with its outcome if that fits.
func (j *journal) keep(slot uint64, o *outcome) stage {
	memory, s := j.slot(slot), posted
	if body := o.head(memory[slotHeader:slotHeader]); len(body)+len(o.payload) <= slotSize-slotHeader {
		binary.LittleEndian.PutUint16(memory[8:], uint16(len(append(body, o.payload...))))
		s = kept
	}
	j.set(slot, o.id, s)
	return s
}

// recover returns the outcome that a dead worker kept.
func (j *journal) recover(slot, id uint64) (outcome, bool) {
	memory := j.slot(slot)
	size := min(int(binary.LittleEndian.Uint16(memory[8:])), slotSize-slotHeader)
	o, err := parseOutcome(append([]byte(nil), memory[slotHeader:][:size]...))
	return o, err == nil && o.id == id && j.at(slot, id, kept)
}
