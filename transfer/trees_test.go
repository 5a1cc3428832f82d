package transfer_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/transfer"
)

// The small objects of a tree share allocations. These tests check that it cannot
// be seen, either in the value or in the memory that a part of it keeps alive.

type twig struct {
	Name     string
	Size     *int16
	Weight   *float64
	Tags     []string
	Data     []byte
	Attrs    map[string]any
	Held     any
	Children []*twig
}

func growTwig(r *rand.Rand, depth int) *twig {
	text := func() string { return strings.Repeat("x", r.IntN(1<<r.IntN(10))) + strconv.Itoa(r.Int()) }
	n := &twig{Name: text(), Size: new(int16(r.Int())), Weight: new(r.Float64()), Data: []byte(text())}
	for range r.IntN(3) {
		n.Tags = append(n.Tags, text())
	}
	if depth == 0 {
		return n
	}
	n.Attrs, n.Held = map[string]any{}, *growTwig(r, 0)
	for range r.IntN(12) {
		n.Attrs[text()] = []any{text(), r.Float64(), nil, []string{text()}}[:1+r.IntN(4)]
	}
	for range r.IntN(6) {
		n.Children = append(n.Children, growTwig(r, r.IntN(depth)))
	}
	return n
}

// scribble overwrites and extends everything that n can reach.
func (n *twig) scribble() {
	*n.Size, *n.Weight = -1, -1
	clear(append(n.Tags, "more")[:len(n.Tags)])
	clear(n.Tags)
	clear(n.Data)
	n.Data = append(n.Data, "overflow"...)
	clear(n.Attrs)
	for _, child := range n.Children {
		child.scribble()
	}
}

func TestTreesArriveEqualAndSeparate(t *testing.T) {
	for seed := range uint64(60) {
		grow := func() *twig { return growTwig(rand.New(rand.NewPCG(seed, 0)), 6) }
		src := grow()
		out := mustCopy(t, src)
		if seed%10 == 0 {
			runtime.GC()
		}
		require.Equal(t, src, out, "seed %d", seed)
		if len(out.Children) > 1 {
			out.Children[0].scribble()
			require.Equal(t, src.Children[1:], out.Children[1:], "seed %d", seed)
		}
		out.scribble()
		require.Equal(t, grow(), src, "seed %d", seed)
	}
}

func TestCopiedMapsWorkAtEverySize(t *testing.T) {
	src := map[string]string{}
	for size := range 20 {
		src[fmt.Sprint("key ", size)], src["gone"] = strconv.Itoa(1000+size), "soon"
		delete(src, "gone")
		out, want := mustCopy(t, src), maps.Clone(src)
		for i := range 30 {
			require.Equal(t, want, out)
			for _, m := range []map[string]string{out, want} {
				m[strconv.Itoa(i)] = m["key 1"]
				delete(m, fmt.Sprint("key ", 2*i))
			}
		}
		require.Len(t, src, size+1)
	}
}

// keptBy returns how many bytes stay alive for each value that survivors returns.
func keptBy[T any](survivors func() []T) int {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, kept := heap(), survivors()
	defer runtime.KeepAlive(kept)
	return (heap() - before) / len(kept)
}

func TestASurvivorKeepsLittleAlive(t *testing.T) {
	type node struct {
		Name        string
		Left, Right *node
		Payload     any
	}
	var grow func(depth int) *node
	grow = func(depth int) *node {
		if depth == 0 {
			return nil
		}
		return &node{Name: fmt.Sprint("node ", depth), Left: grow(depth - 1), Right: grow(depth - 1)}
	}
	const limit = 16 << 10
	assert.Less(t, keptBy(func() (leaves []*node) {
		root := mustCopy(t, grow(16))
		for path := range 32 {
			n := root
			for turns := path; n.Left != nil; turns /= 2 {
				n = []*node{n.Left, n.Right}[turns%2]
			}
			leaves = append(leaves, n)
		}
		return leaves
	}), limit, "a leaf of a large tree")

	const large = 100 << 10
	for name, payload := range map[string]func() any{
		"slice":  func() any { return make([]byte, large) },
		"string": func() any { return strings.Repeat("a", large) },
		"map":    func() any { return map[int]*[large]byte{1: {}} },
		"shared": func() any { return transfer.Share(make([]byte, large)) },
		"tree":   func() any { return grow(11) },
	} {
		assert.Less(t, keptBy(func() (small []*node) {
			src := make([]*node, 320)
			for i := range src {
				if src[i] = new(node); i%10 == 9 {
					src[i].Payload = payload()
				}
			}
			for i, n := range mustCopy(t, src) {
				if i%10 == 8 {
					small = append(small, n)
				}
			}
			return small
		}), limit, "the neighbour of a large %s", name)
	}
}

// The runtime aborts if this test fails.
func TestWhateverACopyPointsToCanHaveAFinalizer(t *testing.T) {
	type buffer struct{ Size, Used, Limit int }
	var src []any
	for range 20 {
		src = append(src, &twig{Children: []*twig{{}, {}}}, new(buffer), new(int32), new(string), new([]int), new(any),
			new(url.URL), new(big.Int), new(wrapperspb.StringValue), new(fs.PathError))
	}
	for range 5 { // the first copies teach how much to allocate together
		out := mustCopy(t, src)
		require.Len(t, out, len(src))
		for _, v := range out {
			runtime.SetFinalizer(v, func(any) {})
			if parent, ok := v.(*twig); ok {
				runtime.SetFinalizer(parent.Children[1], func(*twig) {})
			}
		}
	}
}

func TestTheFinalizersInACopyRun(t *testing.T) {
	const copies, children = 20, 5
	src := new(twig)
	for range children {
		src.Children = append(src.Children, &twig{Children: []*twig{nil}, Tags: []string{"a"}, Held: []any{&twig{}}})
	}
	var finalized atomic.Int32
	for range copies {
		for _, child := range mustCopy(t, src).Children {
			runtime.SetFinalizer(child, func(*twig) { finalized.Add(1) })
		}
	}
	testutil.Collected(t, "every finalizer has run", func() bool { return finalized.Load() == copies*children })
}

func TestACopiedMapLetsGoOfWhatIsDeleted(t *testing.T) {
	assert.Less(t, keptBy(func() []map[string]any {
		out := mustCopy(t, map[string]any{"large": make([]byte, 4<<20)})
		for i := range 10 {
			out[strconv.Itoa(i)] = nil // it outgrows its first slots
		}
		delete(out, "large")
		return []map[string]any{out}
	}), 1<<20)
}

func TestPointersToNumbersAndStringsKeepTheirIdentity(t *testing.T) {
	type optional struct {
		Numbers []*int32
		Names   []*string
	}
	for _, n := range []int{3, 100} { // few and many are tracked in different ways
		for _, repeat := range []func(*optional){
			func(o *optional) { o.Numbers[n-1] = o.Numbers[0] },
			func(o *optional) { o.Names[n-1] = o.Names[0] },
		} {
			src := new(optional)
			for i := range n {
				src.Numbers, src.Names = append(src.Numbers, new(int32(i))), append(src.Names, new(strings.Repeat("a", 9*i)))
			}
			repeat(src)
			for range 40 { // a failed guess that it is a tree is tried again
				out := mustCopy(t, src)
				require.Equal(t, src, out)
				require.NotSame(t, src.Names[1], out.Names[1])
				require.Equal(t, src.Numbers[0] == src.Numbers[n-1], out.Numbers[0] == out.Numbers[n-1])
				require.Equal(t, src.Names[0] == src.Names[n-1], out.Names[0] == out.Names[n-1])
			}
		}
	}
}
