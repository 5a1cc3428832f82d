package wire_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/wire"
)

// The types of generated graphs, with every way for references to overlap.
type (
	wireNode struct {
		first  wireSlot
		id     int
		Row    [3]wireSlot
		text   [4]byte
		next   *wireNode
		number *int
		marked *bool
		slot   *wireSlot
		alias  *wireTwin
		two    *[2]wireSlot
		slots  []wireSlot
		raw    []byte
		nodes  []wireNode
		table  map[string]any
		byNode map[*wireNode]wireSlot
		list   []any
		held   any
	}
	wireSlot struct {
		mark bool
		n    int
		node *wireNode
	}
	wireTwin wireSlot
	wirePair struct{ a, b any }
)

func init() { wire.KnowTypesOf(wirePair{}, [1]*wireNode{}) }

func wireWindow[T any](r *rand.Rand, of []T) []T {
	from := r.IntN(len(of) + 1)
	return of[from : from+r.IntN(len(of)-from+1)]
}

func randomWireGraph(seed uint64) []*wireNode {
	r := rand.New(rand.NewPCG(seed, 1))
	run, slots := make([]wireNode, 4), make([]wireSlot, 12)
	nodes := []*wireNode{&run[0], &run[1], &run[2], &run[3]}
	for range r.IntN(80) {
		nodes = append(nodes, new(wireNode))
	}
	for i, n := range nodes {
		n.id, n.text[i%4], n.Row[i%3].mark, slots[i%12].n = i, byte(i), true, i
	}
	node := func() *wireNode { return nodes[r.IntN(len(nodes))] }
	row := func() []wireSlot { return [][]wireSlot{slots, slots[5:], node().Row[:]}[r.IntN(3)] }
	value := func() any {
		n := node()
		return []any{nil, n, n.id, n.table, n.list, n.held, n.first, wirePair{n.held, n}, [1]*wireNode{n}}[r.IntN(9)]
	}
	edits := []func(*wireNode){
		func(n *wireNode) { n.next = node() },
		func(n *wireNode) { n.held = value() },
		func(n *wireNode) { n.list = []any{value(), value()} },
		func(n *wireNode) { n.table = map[string]any{"a": value(), "b": value()} },
		func(n *wireNode) { n.table, n.byNode = node().table, node().byNode },
		func(n *wireNode) { n.byNode = map[*wireNode]wireSlot{node(): {node: node()}, node(): {}} },
		func(*wireNode) { row()[r.IntN(3)].node = node() },
		// The rest make overlaps.
		func(n *wireNode) { n.number, n.marked = &node().id, &row()[1].mark },
		func(n *wireNode) { n.slot, n.alias = &node().first, (*wireTwin)(&row()[r.IntN(3)]) },
		func(n *wireNode) { n.slots = wireWindow(r, row()) },
		func(n *wireNode) { n.two = (*[2]wireSlot)(row()[r.IntN(2):]) },
		func(n *wireNode) { n.raw = wireWindow(r, node().text[:]) },
		func(n *wireNode) { n.nodes = wireWindow(r, run) },
		func(n *wireNode) { n.list = wireWindow(r, node().list) },
	}
	edits = edits[:1+r.IntN(len(edits))]
	for range r.IntN(12 * len(nodes)) {
		edits[r.IntN(len(edits))](node())
	}
	return []*wireNode{node(), node(), node()}
}

// A wireMatcher walks two graphs in step, and pairs off their variables. The
// graphs have one shape if the pairing is one to one.
type wireMatcher struct{ forth, back map[wirePlace]wirePlace }

type wirePlace struct {
	address unsafe.Pointer
	kind    reflect.Kind
	size    uintptr
}

func sameWireShape(a, b any) error {
	m := wireMatcher{map[wirePlace]wirePlace{}, map[wirePlace]wirePlace{}}
	return m.match(reflect.ValueOf(a), reflect.ValueOf(b))
}

// pair reports whether a and b have been met before.
func (m wireMatcher) pair(a, b wirePlace) (bool, error) {
	forth, metA := m.forth[a]
	_, metB := m.back[b]
	if metA != metB || metA && forth != b {
		return true, fmt.Errorf("a %v is shared in one graph only", a.kind)
	}
	m.forth[a], m.back[b] = b, a
	return metA, nil
}

func (m wireMatcher) match(a, b reflect.Value) (err error) {
	if a.IsValid() != b.IsValid() || a.IsValid() && a.Type() != b.Type() {
		return fmt.Errorf("%v is not %v", a.Kind(), b.Kind())
	}
	if a.CanAddr() {
		place := func(v reflect.Value) wirePlace { return wirePlace{v.Addr().UnsafePointer(), v.Kind(), v.Type().Size()} }
		if met, err := m.pair(place(a), place(b)); met {
			return err
		}
	}
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return m.match(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := 0; i < a.NumField() && err == nil; i++ {
			err = m.match(a.Field(i), b.Field(i))
		}
	case reflect.Array, reflect.Slice:
		if a.Len() != b.Len() || a.Cap() != b.Cap() || a.Kind() == reflect.Slice && a.IsNil() != b.IsNil() {
			return fmt.Errorf("two of %v differ in length", a.Type())
		}
		for i := 0; i < a.Len() && err == nil; i++ {
			err = m.match(a.Index(i), b.Index(i))
		}
	case reflect.Map:
		return m.matchMaps(a, b)
	default:
		if !a.Equal(b) {
			return fmt.Errorf("%v is not %v", a, b)
		}
	}
	return err
}

func (m wireMatcher) matchMaps(a, b reflect.Value) error {
	if a.Len() != b.Len() || a.IsNil() != b.IsNil() {
		return fmt.Errorf("two of %v differ in length", a.Type())
	}
	if met, err := m.pair(wirePlace{address: a.UnsafePointer()}, wirePlace{address: b.UnsafePointer()}); met {
		return err
	}
	keys := map[string]reflect.Value{}
	for _, key := range b.MapKeys() {
		keys[wireLabel(key)] = key
	}
	for key, elem := range a.Seq2() {
		if err := m.match(key, keys[wireLabel(key)]); err != nil {
			return err
		}
		if err := m.match(elem, b.MapIndex(keys[wireLabel(key)])); err != nil {
			return err
		}
	}
	return nil
}

func wireLabel(key reflect.Value) string {
	if key.Kind() == reflect.Pointer {
		key = key.Elem().FieldByName("id")
	}
	return fmt.Sprint(key)
}

func TestWireGraphsHaveTheShapeOfTheirCopies(t *testing.T) {
	for seed := range uint64(300) {
		src := randomWireGraph(seed)
		copied, _, err := deepcopy.For[[]*wireNode]().Copy(src)
		require.NoError(t, err)
		require.NoError(t, sameWireShape(copied, sent(t, src)), "seed %d", seed)
	}
}

func TestWireMatcherNoticesLostSharing(t *testing.T) {
	joined, split := &wireNode{}, &wireNode{number: new(int)}
	joined.number = &joined.id
	require.Error(t, sameWireShape(joined, split))
	require.Error(t, sameWireShape(split, joined))
}
