package transfer_test

import (
	"strconv"
	"weak"
)

// The types of generated graphs. Between them they hold every kind of
// reference, exported and not, and every way for two references to overlap.
type (
	vertex struct {
		head   cell // first, so that a pointer to it equals a pointer to the vertex
		ID     int
		next   *vertex
		Grid   [3]cell
		bytes  [5]byte
		number *int
		Octet  *byte
		Cell   *cell
		pair   *[2]cell
		cells  []cell
		Raw    []byte
		run    []vertex
		Kids   []*vertex
		kid    **vertex
		Named  map[string]*vertex
		keyed  map[*vertex]any
		Object map[string]any
		list   []any
		Any    any
		Weak   weak.Pointer[vertex]
		weakly weak.Pointer[cell]
	}
	cell struct {
		N     int
		owner *vertex
	}
	envelope struct {
		Left, right any
	}
)

// A script turns bytes into choices, so that the fuzzer can steer the generator.
type script []byte

func (s *script) choose(n int) int {
	if len(*s) == 0 || n == 0 {
		return 0
	}
	b := (*s)[0]
	*s = (*s)[1:]
	return int(b) % n
}

func pick[T any](s *script, from []T) *T { return &from[s.choose(len(from))] }

func window[T any](s *script, of []T) []T {
	lo := s.choose(len(of) + 1)
	return of[lo : lo+s.choose(len(of)-lo+1)]
}

// A generator builds a graph by applying scripted edits to a few vertices.
type generator struct {
	*script
	vertices []*vertex
	run      []vertex
	cells    []cell
	raw      []byte
	kids     []*vertex
}

// generate returns the roots of a graph, and the generator that keeps the
// targets of its weak pointers alive.
func generate(data []byte) ([]*vertex, *generator) {
	s := script(data)
	g := &generator{script: &s, run: make([]vertex, 4), cells: make([]cell, 600), raw: make([]byte, 20)}
	for i := range g.run {
		g.vertices = append(g.vertices, &g.run[i])
	}
	for range 1 + s.choose(60) {
		g.vertices = append(g.vertices, new(vertex))
	}
	for i, v := range g.vertices {
		v.ID, v.head.N, v.bytes[i%5], g.raw[i%20] = i, -i, byte(i), byte(i)
		g.kids = append(g.kids, g.vertex())
	}
	for i := range g.cells {
		g.cells[i].N = i
	}
	roots := window(g.script, g.kids)
	for kinds := 1 + s.choose(editKinds); len(s) > 0; {
		g.edit(g.vertex(), s.choose(kinds))
	}
	return roots, g
}

func (g *generator) vertex() *vertex { return *pick(g.script, g.vertices) }

func (g *generator) someCells() []cell {
	switch g.choose(4) {
	case 0:
		return g.cells[g.choose(2)*200:][:g.choose(3)*150+8] // spans pages
	case 1:
		return g.cells[:8]
	default:
		return g.vertex().Grid[:]
	}
}

func (g *generator) value(depth int) any {
	switch v := g.vertex(); g.choose(11) {
	case 0:
		return v
	case 1:
		return v.ID
	case 2:
		return v.Object
	case 3:
		return v.list
	case 4:
		return v.Any
	case 5:
		return cell{v.ID, v}
	case 6:
		return struct{ v *vertex }{v}
	case 7:
		return [1]*vertex{v}
	case 8:
		return v.Named
	case 9:
		if depth < 3 {
			return envelope{g.value(depth + 1), g.value(depth + 1)}
		}
	}
	return nil
}

// Edits are ordered so that a script limited to the early kinds has no overlap.
const editKinds = 21

func (g *generator) edit(v *vertex, kind int) {
	key := strconv.Itoa(g.choose(4))
	switch other := g.vertex(); kind {
	case 0:
		v.next = other
	case 1:
		v.head.owner = other
	case 2:
		v.Named = map[string]*vertex{key: other, "nil": nil}
	case 3:
		v.Named, v.keyed = other.Named, other.keyed
	case 4:
		v.keyed = map[*vertex]any{other: g.value(0), g.vertex(): nil}
	case 5:
		if v.Object == nil {
			v.Object = map[string]any{}
		}
		v.Object[key] = g.value(0)
	case 6:
		v.list = make([]any, 2)
		v.list[0], v.list[1] = g.value(0), g.value(0)
	case 7:
		v.Any = g.value(0)
	case 8:
		v.Weak = weak.Make(other)
	case 9:
		pick(g.script, g.someCells()).owner = other
	case 10:
		v.Kids = window(g.script, g.kids)
	case 11:
		v.kid = pick(g.script, g.kids)
	case 12:
		v.number = *pick(g.script, []*int{&other.ID, &other.head.N, &pick(g.script, g.someCells()).N})
	case 13:
		v.Cell = *pick(g.script, []*cell{&other.head, pick(g.script, g.someCells())})
	case 14:
		v.cells = window(g.script, g.someCells())
	case 15:
		v.cells = g.someCells()
	case 16:
		v.pair = (*[2]cell)(g.someCells()[g.choose(2):])
	case 17:
		v.Raw = window(g.script, *pick(g.script, [][]byte{g.raw, other.bytes[:]}))
	case 18:
		v.Octet = pick(g.script, *pick(g.script, [][]byte{g.raw, other.bytes[:]}))
	case 19:
		v.run = window(g.script, g.run)
	case 20:
		v.weakly = weak.Make(pick(g.script, g.someCells()))
	}
}
