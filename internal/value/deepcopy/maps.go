package deepcopy

import (
	"reflect"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// copyMap returns the copy of the map src, whose entries may still be queued.
func (w *walker) copyMap(p *plan, src unsafe.Pointer) unsafe.Pointer {
	if src == nil {
		return nil
	}
	if w.tree {
		if !w.Seen.Claim(uintptr(src), uintptr(src)+1) {
			w.leaveTree()
			return nil
		}
		w.batch.spend(uintptr(max(p.Map(src).Len(), layout.SmallMapLen)) * (p.key.Size + p.elem.Size))
	} else if known := w.KnownMap(src); known != nil {
		return known.Dst
	}
	if p.key.pins || p.elem.pins {
		w.batch.end()
	}
	var dst unsafe.Pointer
	complete := p.typed.clone != nil && (p.key.flat && p.elem.flat || w.recopy && p.key.settled && p.elem.settled)
	switch {
	case complete:
		dst = p.typed.clone(src)
	case p.typed.make != nil && w.At == nil:
		dst = p.typed.make(src)
	default:
		dst = reflect.MakeMapWithSize(p.Go, p.Map(src).Len()).UnsafePointer()
	}
	if !w.tree {
		w.Regions.Add(walk.MapHeader, src, dst, 1)
	}
	if !complete {
		w.schedule(p, dst, src, entries)
	}
	return dst
}

func (w *walker) fillMap(p *plan, dst, src unsafe.Pointer) {
	if p.typed.fill != nil && w.At == nil {
		p.typed.fill(w, p, dst, src)
		return
	}
	c, at, to := p.cursors.Get(p.Go), w.At, p.Map(dst)
	for c.Iter.Reset(p.Map(src)); c.Iter.Next(); {
		c.Read()
		w.At, w.inKey = at.Key(), true
		key := w.copyCell(p.key, &c.Key)
		w.At, w.inKey = at.Entry(c.Key.Src), false
		elem := w.copyCell(p.elem, &c.Elem)
		if w.Err != nil {
			break
		}
		to.SetMapIndex(key, elem)
	}
	w.At = at
	p.cursors.Put(c)
}

// copyCell returns the copy of the key or element in c.
func (w *walker) copyCell(p *plan, c *layout.Cell) reflect.Value {
	if p.flat {
		return c.Src
	}
	if p.hasMethod {
		// A copy method may refer to the cell, and the identity table would take
		// what is stored at one address for one object.
		own := layout.NewCell(p.Go)
		own.Src.Set(c.Src)
		w.fill(p, own.To, own.From)
		return own.Dst
	}
	c.Dst.SetZero()
	w.fill(p, c.To, c.From)
	return c.Dst
}
