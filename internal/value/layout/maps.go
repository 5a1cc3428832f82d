package layout

import (
	"reflect"
	"sync"
	"unsafe"
)

// Map returns the map m, of this type, as a reflect.Value.
func (t *Type) Map(m unsafe.Pointer) reflect.Value { return reflect.ValueOf(t.Box(m)) }

// MapAt returns the map whose one word is m.
func MapAt[K comparable, V any](m unsafe.Pointer) map[K]V { return *(*map[K]V)(unsafe.Pointer(&m)) }

// A Cursor is the scratch space for reading or writing the entries of one map.
type Cursor struct {
	Iter      reflect.MapIter
	Key, Elem Cell
}

// A Cell gives a key or an element, which has no address in its map, one to be
// read from and one to be written to.
type Cell struct {
	Src, Dst reflect.Value
	From, To unsafe.Pointer // their addresses
}

// NewCell returns a Cell for values of type t.
func NewCell(t reflect.Type) Cell {
	src, dst := reflect.New(t), reflect.New(t)
	return Cell{src.Elem(), dst.Elem(), src.UnsafePointer(), dst.UnsafePointer()}
}

// Read puts the iterator's current entry in the Src of the two cells.
func (c *Cursor) Read() {
	c.Key.Src.SetIterKey(&c.Iter)
	c.Elem.Src.SetIterValue(&c.Iter)
}

// Cursors is a pool of the cursors of one map type.
type Cursors struct{ pool sync.Pool }

// Get returns a cursor for the map type t.
func (p *Cursors) Get(t reflect.Type) *Cursor {
	if c, ok := p.pool.Get().(*Cursor); ok {
		return c
	}
	return &Cursor{Key: NewCell(t.Key()), Elem: NewCell(t.Elem())}
}

// Put clears c and keeps it for reuse.
func (p *Cursors) Put(c *Cursor) {
	c.Iter.Reset(reflect.Value{})
	c.Key.Src.SetZero()
	c.Key.Dst.SetZero()
	c.Elem.Src.SetZero()
	c.Elem.Dst.SetZero()
	p.pool.Put(c)
}
