package wire_test

import (
	"bytes"
	"container/list"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"
	"unique"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/transfer"
)

const wireLimit = 64 << 20

func encoded[T any](t testing.TB, v T) []byte {
	t.Helper()
	data, err := wire.For[T]().Append(nil, v, wireLimit)
	require.NoError(t, err)
	return data
}

// sent returns v as another process would receive it.
func sent[T any](t testing.TB, v T) T {
	t.Helper()
	data := encoded(t, v)
	out, err := wire.For[T]().Decode(data, wireLimit)
	require.NoError(t, err)
	clear(data) // the result must not alias it
	return out
}

func arrivesEqual[T any](v T) func(*testing.T) {
	return func(t *testing.T) { assert.Equal(t, v, sent(t, v)) }
}

type wireRecord struct {
	ID    int64
	ok    bool
	small int16
	Name  string
	flags [3]bool
	words [2]string
	ratio complex64
}

func TestWireValuesArriveEqual(t *testing.T) {
	wire.For[wireRecord]()
	var document any
	require.NoError(t, json.Unmarshal([]byte(`{"a":[1,"b",null,true,{"c":[]}],"d":{}}`), &document))
	record := wireRecord{-1, true, 7, "name", [3]bool{true, false, true}, [2]string{"a", ""}, 1i}
	long := strings.Repeat("long", 2000)

	for name, test := range map[string]func(*testing.T){
		"int":          arrivesEqual(math.MinInt),
		"empty struct": arrivesEqual(struct{}{}),
		"record":       arrivesEqual(record),
		"records":      arrivesEqual([]wireRecord{record, {}}),
		"long parts":   arrivesEqual([]any{1, long, 2, []byte(long), long}),
		"nil":          arrivesEqual([]any{nil, []int(nil), map[string]int(nil), (*int)(nil)}),
		"empty":        arrivesEqual([]any{[]int{}, map[string]int{}, "", make([]struct{}, 3), new(struct{})}),
		"nil func":     arrivesEqual(struct{ f func() }{}),
		"JSON":         arrivesEqual(document),
		"keys":         arrivesEqual(map[any][]bool{1: {true}, "a": nil, 2.5: {}}),
		"struct keys":  arrivesEqual(map[wireRecord]struct{}{record: {}, {}: {}}),
		"empty key":    arrivesEqual(map[struct{}]struct{}{{}: {}}),
		"big":          arrivesEqual(new(big.Int).Lsh(big.NewInt(-3), 300)),
		"netip":        arrivesEqual([]netip.Addr{{}, netip.MustParseAddr("::ffff:1.2.3.4"), netip.MustParseAddr("fe80::1%a")}),
		"types":        arrivesEqual([]reflect.Type{nil, reflect.TypeFor[any](), reflect.TypeFor[wireRecord]()}),
		"prefix":       arrivesEqual(netip.MustParsePrefix("10.0.0.0/8")),
	} {
		t.Run(name, test)
	}
}

func TestWireLibraryValuesCarryOn(t *testing.T) {
	handles := [2]unique.Handle[string]{unique.Make("a")}
	assert.True(t, handles == sent(t, handles))
	assert.True(t, sent(t, regexp.MustCompile(`^a+(b|c)$`)).MatchString("aac"))

	builder := new(strings.Builder)
	builder.WriteString("a")
	builder = sent(t, builder)
	builder.WriteString("b")
	assert.Equal(t, "ab", builder.String())

	queue := list.New()
	queue.PushBack(1)
	queue.PushBack("b")
	queue = sent(t, queue)
	assert.Equal(t, 1, queue.Remove(queue.Front()))
	assert.Same(t, queue.Front(), queue.Back())

	attr := slog.Group("g", "n", 1, "s", "x", "d", time.Second, slog.Group("in", "any", []int{1}), "nil", nil)
	assert.Equal(t, attr.String(), sent(t, attr).String())
}

func TestWireSyncTypes(t *testing.T) {
	type state struct {
		mu      sync.Mutex
		once    sync.Once
		cond    *sync.Cond
		flag    atomic.Bool
		count   atomic.Uint64
		self    atomic.Pointer[state]
		value   atomic.Value
		entries sync.Map
	}
	src := new(state)
	src.cond = sync.NewCond(&src.mu)
	src.mu.Lock()
	defer src.mu.Unlock()
	src.once.Do(func() {})
	src.flag.Store(true)
	src.count.Store(math.MaxUint64)
	src.self.Store(src)
	src.value.Store("held")
	src.entries.Store("self", src)

	out := sent(t, src)
	assert.True(t, out.mu.TryLock())
	out.once.Do(func() { t.Error("the Once forgot that it ran") })
	assert.Same(t, &out.mu, out.cond.L)
	assert.True(t, out.flag.Load())
	assert.Equal(t, uint64(math.MaxUint64), out.count.Load())
	assert.Same(t, out, out.self.Load())
	assert.Equal(t, "held", out.value.Load())
	entry, _ := out.entries.Load("self")
	assert.Same(t, out, entry)
}

func TestWireTimes(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	require.NoError(t, err)
	now := time.Now()
	for _, src := range []time.Time{{}, now.Round(0), now.UTC()} {
		assert.True(t, src == sent(t, src), "%v", src) //nolint:staticcheck // the representation is under test
	}
	for _, src := range []time.Time{now, now.In(paris), now.In(time.FixedZone("CET", 60)), now.AddDate(-3000, 0, 0).In(paris)} {
		out := sent(t, src)
		assert.True(t, src.Equal(out))
		assert.Equal(t, src.Location().String(), out.Location().String())
		assert.Equal(t, src.AddDate(0, 6, 0).String(), out.AddDate(0, 6, 0).String())
	}

	type stamp time.Time
	assert.True(t, now.Equal(time.Time(sent(t, stamp(now)))))
	odd := now.In(time.FixedZone("odd", 90))
	pair := sent(t, [2]time.Time{odd, odd})
	assert.Same(t, pair[0].Location(), pair[1].Location())

	zones := sent(t, []*time.Location{nil, time.UTC, time.Local, paris})
	assert.Nil(t, zones[0])
	assert.Same(t, time.UTC, zones[1])
	assert.Same(t, time.Local, zones[2])
	assert.Equal(t, "Europe/Paris", zones[3].String())
}

func TestWireTimeInAZoneThatTheReceiverLacks(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	require.NoError(t, err)
	rename := func(data []byte) []byte { return bytes.Replace(data, []byte("Paris"), []byte("Parix"), 1) }
	src := time.Date(2024, time.July, 1, 12, 0, 0, 0, paris)

	out, err := wire.For[time.Time]().Decode(rename(encoded(t, src)), wireLimit)
	require.NoError(t, err)
	assert.Equal(t, src.String(), out.String())
	_, err = wire.For[*time.Location]().Decode(rename(encoded(t, paris)), wireLimit)
	assert.ErrorContains(t, err, "Europe/Parix")
}

func TestWireWeakPointersFollowTheirTargets(t *testing.T) {
	type holder struct {
		kept, left weak.Pointer[wireRecord]
		strong     *wireRecord
	}
	kept, left := &wireRecord{ID: 1}, &wireRecord{ID: 2}
	out := sent(t, holder{weak.Make(kept), weak.Make(left), kept})
	assert.Same(t, out.strong, out.kept.Value())
	assert.Zero(t, out.left)
	runtime.KeepAlive(left)
}

func TestWireProtobufMessages(t *testing.T) {
	object, err := structpb.NewStruct(map[string]any{"a": []any{1, "b", nil, map[string]any{"c": true}}})
	require.NoError(t, err)
	assert.True(t, proto.Equal(object, sent(t, object)))
	file := protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto)
	assert.True(t, proto.Equal(file, sent(t, file)))
}

// A wireTally copies itself, and marshals itself.
type wireTally struct {
	text    string
	changed chan struct{}
}

func (w *wireTally) TransferCopy(dst *wireTally, _ *transfer.Scope) error {
	return dst.UnmarshalBinary([]byte(w.text))
}

func (w *wireTally) MarshalBinary() ([]byte, error) {
	if w.text == "" {
		return nil, errors.ErrUnsupported
	}
	return []byte(w.text), nil
}

func (w *wireTally) UnmarshalBinary(data []byte) error {
	w.text, w.changed = string(data), make(chan struct{})
	return nil
}

func TestWireCopyMethodsCrossByMarshalling(t *testing.T) {
	src := &wireTally{"a", make(chan struct{})}
	out := sent(t, []*wireTally{src, src})
	assert.Same(t, out[0], out[1])
	assert.Equal(t, "a", out[0].text)
	assert.NotNil(t, out[0].changed)
	assert.ErrorIs(t, wireRefusal(t, &wireTally{}), errors.ErrUnsupported)
}

func TestWireDepthNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	type link struct{ next *link }
	type box struct{ next any }
	wire.For[box]()
	const depth = 20_000
	var (
		links                *link
		boxes, lists, tables any
	)
	for range depth {
		links, boxes, lists, tables = &link{links}, box{boxes}, []any{lists}, map[string]any{"": tables}
	}

	links, boxes, lists, tables = sent(t, links), sent(t, boxes), sent(t, lists), sent(t, tables)
	for range depth {
		links, boxes, lists, tables = links.next, boxes.(box).next, lists.([]any)[0], tables.(map[string]any)[""]
	}
	assert.True(t, links == nil && boxes == nil && lists == nil && tables == nil)
}

func TestWireSharedBoxesStayShared(t *testing.T) {
	type pair struct{ a, b any }
	wire.For[pair]()
	var v any = "leaf"
	for range 200 {
		v = pair{v, v}
	}
	v = sent(t, v)
	for range 200 {
		v = v.(pair).b
	}
	assert.Equal(t, "leaf", v)
}

func TestWireAppendKeepsThePrefix(t *testing.T) {
	v := []string{strings.Repeat("a", 5000), "b", strings.Repeat("c", 3000), "d"}
	want := append([]byte("prefix"), encoded(t, v)...)
	for _, room := range []int{0, 1 << 14} {
		got, err := wire.For[[]string]().Append(append(make([]byte, 0, room), "prefix"...), v, len(want)-len("prefix"))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestWireFlatValuesAllocateNothing(t *testing.T) {
	type point struct {
		x, y  float64
		valid bool
	}
	buf, out := make([]byte, 0, 64), point{}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		data, _ := wire.For[point]().Append(buf, point{1, 2, true}, wireLimit)
		out, _ = wire.For[point]().Decode(data, wireLimit)
	}))
	assert.Equal(t, point{1, 2, true}, out)
}
