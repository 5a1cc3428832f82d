package wire_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unique"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
	"github.com/cloister-go/cloister/internal/value/wire"
)

// A wireSampler has a part for each of the decoder's routes.
type wireSampler struct {
	Nodes   []*wireNode
	Records []wireRecord
	Keys    map[any]error
	Err     error
	Text    fmt.Stringer
	When    time.Time
	Zone    *time.Location
	Address netip.Addr
	Name    unique.Handle[string]
	Attr    slog.Attr
	Weak    weak.Pointer[wireNode]
	Tally   *wireTally
	Entries sync.Map
	Value   atomic.Value
	Current atomic.Pointer[wireSlot]
	Count   atomic.Int32
	Locks   []sync.RWMutex
	Func    func()
	Type    reflect.Type
}

func wireSeeds(t testing.TB) [][]byte {
	err := errors.Join(&wireKnownError{Inner: errWireTyped, Held: errWire}, wireStrangeError{errWire})
	node := &wireNode{held: wirePair{1, wirePair{}}}
	node.slots, node.number, node.list = node.Row[1:], &node.first.n, []any{node.held}
	full := &wireSampler{
		Nodes: []*wireNode{node}, Records: make([]wireRecord, 1), Keys: map[any]error{wirePair{1, errWire}: err},
		Err: err, Text: time.Second, When: time.Unix(1, 2).In(time.FixedZone("a", 1)), Zone: time.Local,
		Address: netip.IPv6Loopback(), Name: unique.Make("a"), Attr: slog.Group("g", "a", 1), Weak: weak.Make(node),
		Tally: &wireTally{text: "a"}, Locks: make([]sync.RWMutex, 2), Type: reflect.TypeFor[wireNode](),
	}
	full.Entries.Store(1, node)
	full.Value.Store(2)
	full.Current.Store(&node.first)
	seeds := [][]byte{encoded(t, full), encoded[any](t, node), wire.AppendError(nil, err, wireLimit)}
	for seed := range uint64(40) {
		if data := encoded(t, &wireSampler{Nodes: randomWireGraph(seed)}); len(data) < 2000 {
			seeds = append(seeds, data)
		}
	}
	return seeds
}

// survives decodes data as a T. What is accepted must be a sound value: one that
// the copier can walk, and that crosses again.
func survives[T any](t *testing.T, data []byte) {
	v, err := wire.For[T]().Decode(data, wireLimit)
	if err != nil {
		require.Zero(t, v)
		return
	}
	_, _, err = deepcopy.For[T]().Copy(v)
	require.NoError(t, err)
	again, err := wire.For[T]().Append(nil, v, wireLimit)
	if errors.Is(err, errors.ErrUnsupported) {
		return // an empty wireTally
	}
	require.NoError(t, err)
	_, err = wire.For[T]().Decode(again, wireLimit)
	require.NoError(t, err)
}

func checkWireInput(t *testing.T, data []byte) {
	survives[*wireSampler](t, data)
	survives[any](t, data)
	survives[wireRecord](t, data)
	if decoded, malformed := wire.DecodeError(data, wireLimit); malformed != nil {
		require.NoError(t, decoded)
	}
}

func FuzzWireDecode(f *testing.F) {
	for _, seed := range wireSeeds(f) {
		f.Add(seed)
	}
	f.Fuzz(checkWireInput)
}

func TestWireSurvivesDamagedMessages(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, seed := range wireSeeds(t) {
		for range 200 {
			data := slices.Clone(seed)
			for range 1 + r.IntN(3) {
				data[r.IntN(len(data))] = byte(r.IntN(1 << (1 + r.IntN(8))))
			}
			checkWireInput(t, data)
		}
	}
}

func TestWireRejectsEveryTruncation(t *testing.T) {
	data := wireSeeds(t)[0]
	for n := range data {
		_, err := wire.For[*wireSampler]().Decode(data[:n], wireLimit)
		require.Error(t, err, "%d bytes", n)
	}
}

func rejected[T any](data ...byte) error {
	_, err := wire.For[T]().Decode(data, wireLimit)
	return err
}

func TestWireRejectsUnsoundMessages(t *testing.T) {
	type confused struct {
		Number *[8]byte
		Text   **string
	}
	type window struct{ Whole, Part []byte }
	type tables struct {
		Numbers map[int]int
		Texts   map[int]string
	}
	box := encoded[any](t, wirePair{})
	box = slices.Clip(box[:len(box)-2])
	list := encoded[any](t, []int(nil))
	deepKey := append([]byte{1, 1}, encoded[any](t, [1]any{})...)
	once := encoded[any](t, [1]any{[1]any{}})
	deepKey = append(deepKey[:len(deepKey)-1], slices.Repeat(once[len(deepKey)-3:len(once)-1], 200)...)
	wire.For[[1]any]()

	for _, c := range []struct {
		err  error
		want string
	}{
		{rejected[bool](2), "neither true nor false"},
		{rejected[[]bool](1, 2, 0, 2), "neither true nor false"},
		{rejected[uint8](1, 2), "bytes follow"},
		{rejected[*int](2, 0, 0), "no target"},
		{rejected[confused](1, 1, 2, 3, 4, 5, 6, 7, 8, 2, 0, 0), "does not match the type"},
		{rejected[window](1, 2, 7, 7, 2, 2, 0, 1), "does not match the type"},
		{rejected[tables](1, 0, 2, 0), "a map is invalid"},
		{rejected[map[struct{}]struct{}](1, 0xff, 0xff, 0xff, 0xff, 0x7f), "a map is invalid"},
		{rejected[any](append(box, 2, 0, 0)...), "holds itself"},
		{rejected[fmt.Stringer](list...), "does not implement"},
		{rejected[map[any]struct{}](append([]byte{1, 1}, list...)...), "unhashable"},
		{rejected[map[any]struct{}](deepKey...), "nested too deeply"},
		{rejected[error](encoded[any](t, errors.New("text"))...), "lacks its text"},
		{rejected[func()](1), "cannot leave"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}

func TestWireLengthsThatLieCostNothing(t *testing.T) {
	type nested []nested
	// Each level claims nearly all of the message.
	const size = 1 << 16
	data := make([]byte, 0, size)
	for len(data) < size-8 {
		data = binary.AppendUvarint(append(data, 1), size/2)
	}
	huge := binary.AppendUvarint([]byte{1}, 1<<61)
	assert.Less(t, wireAllocated(func() {
		for _, err := range []error{rejected[nested](data...), rejected[[]int](huge...), rejected[map[int]int](huge...)} {
			assert.ErrorContains(t, err, "exceeds the message")
		}
	}), uint64(64*size))
}

func TestWireCapsTheMemoryOfASparseValue(t *testing.T) {
	const n = 3 << 20
	data := append(binary.AppendUvarint([]byte{1}, n), make([]byte, n)...)
	_, err := wire.For[[][]int]().Decode(data, len(data))
	assert.ErrorIs(t, err, wire.ErrTooLarge)
}

func TestWireErrorChainsStayWalkable(t *testing.T) {
	// Each record has the one inside it as its cause twice.
	data := []byte{0, 0, 0, 0, 0}
	for level := range byte(90) {
		data = slices.Concat([]byte{0, 0, 0, 1}, data, []byte{1, level + 1, 0, 0})
	}
	out, malformed := wire.DecodeError(append([]byte{1}, data...), wireLimit)
	require.NoError(t, malformed)
	require.NotErrorIs(t, out, errWire)

	_, malformed = wire.DecodeError(append([]byte{1}, slices.Repeat([]byte{0, 0, 0, 1}, 1000)...), wireLimit)
	assert.ErrorContains(t, malformed, "nested too deeply")
}
