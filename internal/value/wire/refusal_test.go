package wire_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"hash/maphash"
	"image/color"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unique"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/value/rules"
	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/transfer"
)

func wireRefusal[T any](t *testing.T, v T) *transfer.Error {
	t.Helper()
	buf, err := wire.For[T]().Append([]byte("kept"), v, wireLimit)
	assert.Equal(t, "kept", string(buf))
	var refusal *transfer.Error
	require.ErrorAs(t, err, &refusal)
	return refusal
}

type (
	wireOrder struct{ Lines []wireLine }
	wireLine  struct{ Notes map[string]any }

	wireCloner struct{ descriptor int }
	// A wireStamped has marshalling methods that cover only its time.
	wireStamped struct {
		time.Time
		Note string
	}
)

func (w *wireCloner) TransferCopy(dst *wireCloner, _ *transfer.Scope) error {
	dst.descriptor = w.descriptor + 1
	return nil
}

func (*wireStamped) TransferCopy(*wireStamped, *transfer.Scope) error { return nil }

func TestWireRefusesWithAPath(t *testing.T) {
	type pooled struct{ N int }
	rules.ShareType[pooled]()
	channel, err := transfer.NewChannel[int](1)
	require.NoError(t, err)
	promised, state := future.New[int]()

	for reason, parts := range map[string][]any{
		"a function cannot leave":     {runtime.GC},
		"a Go channel":                {make(chan int)},
		"memory of unknown type":      {unsafe.Pointer(new(int))},
		"an open file":                {os.Stdin},
		"a context":                   {context.Background()},
		"a handle":                    {channel},
		"a future":                    {promised},
		"can move to another thread":  {state},
		"shared or moved":             {transfer.Share(new(int)), transfer.Move(new(1)), pooled{}, &pooled{}},
		"a WeakMap":                   {transfer.NewWeakMap[int, int]()},
		"only inside this process":    {color.RGBAModel, maphash.MakeSeed()},
		"its TransferCopy method":     {wireCloner{}, &wireStamped{}},
		"depends on the machine":      {sha256.New()},
		"only handles of strings and": {unique.Make(1.5)},
	} {
		for _, part := range parts {
			refusal := wireRefusal(t, wireOrder{[]wireLine{{}, {map[string]any{"x": part}}}})
			assert.Equal(t, `wireOrder.Lines[1].Notes["x"]`, refusal.Path, "%T", part)
			assert.Contains(t, refusal.Reason, reason, "%T", part)
			assert.NotRegexp(t, `transfer\.(Share|Move)`, refusal.Fix, "%T", part)
		}
	}
	assert.NoError(t, state.Complete(1), "a refused State has not moved")
}

func TestWireRefusesALockOnItsOwn(t *testing.T) {
	type job struct {
		Done  *sync.WaitGroup
		Count any
	}
	assert.Equal(t, "job.Done", wireRefusal(t, job{Done: new(sync.WaitGroup)}).Path)
	assert.Equal(t, "job.Count", wireRefusal(t, job{Count: new(atomic.Int64)}).Path)

	type monitor struct {
		lock *sync.Mutex
		mu   sync.Mutex
	}
	src := &monitor{}
	src.lock = &src.mu
	out := sent(t, src)
	assert.Same(t, &out.mu, out.lock)
}

func TestWireRefusesViewsThatItCannotRebuild(t *testing.T) {
	type views struct {
		Whole *[2]uint64
		Part  *uint32
	}
	whole := new([2]uint64)
	assert.Equal(t, "views.Part", wireRefusal(t, views{whole, (*uint32)(unsafe.Pointer(&whole[1]))}).Path)

	tally := &wireTally{text: "a"}
	assert.Equal(t, "value[1]", wireRefusal(t, []any{tally, &tally.text}).Path)

	var key any
	for range 200 {
		key = [1]any{key}
	}
	assert.Contains(t, wireRefusal(t, map[any]int{key: 1}).Reason, "map key")
}

func TestWireRefusalsCrossAsThemselves(t *testing.T) {
	wire.KnowTypesOf(&transfer.Error{})
	refusal := wireRefusal(t, struct{ Log *os.File }{os.Stdin})
	assert.Equal(t, refusal, sentError(t, refusal, wireLimit))
}

func TestWireFollowsLaterRules(t *testing.T) {
	type late struct{ N int }
	codec := wire.For[[]late]()
	data := encoded(t, []int{1}) // as a sender without the rule would write it
	rules.ShareType[late]()
	_, err := codec.Append(nil, []late{{1}}, wireLimit)
	require.ErrorContains(t, err, "shared")
	_, err = codec.Decode(data, wireLimit)
	assert.ErrorContains(t, err, "shared")
}

func wireAllocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWireLimitIsExact(t *testing.T) {
	array := make([]int, 1000)
	codec := wire.For[any]()
	for _, v := range []any{1, "text", array, map[string]any{"a": []string{"b"}}, []any{array[:600], array[400:], array}} {
		data := encoded(t, v)
		_, err := codec.Append(nil, v, len(data))
		require.NoError(t, err)
		_, err = codec.Append(nil, v, len(data)-1)
		require.ErrorIs(t, err, wire.ErrTooLarge)
		_, err = codec.Decode(data, len(data)-1)
		require.ErrorIs(t, err, wire.ErrTooLarge)
	}
	_, err := wire.For[string]().Append(nil, "text", 4)
	assert.ErrorIs(t, err, wire.ErrTooLarge)
}

func TestWireSpendsNoMemoryOnWhatIsTooLarge(t *testing.T) {
	part := strings.Repeat("x", 1<<20)
	for _, v := range []any{make([]byte, 9<<20), make([]wireRecord, 400_000), []string{part, part, part, part, part, part, part, part, part}} {
		assert.Less(t, wireAllocated(func() {
			_, err := wire.For[any]().Append(nil, v, 8<<20)
			assert.ErrorIs(t, err, wire.ErrTooLarge)
		}), uint64(1<<20), "%T", v)
	}
}

// The variants of one declaration, as different programs might have it.
func wireVariants() (same [2][16]byte, different [][16]byte) {
	type inner struct{ N int }
	{
		type job struct {
			A    []inner
			Next *job
		}
		same[0] = wire.For[job]().Fingerprint()
	}
	{
		type job struct {
			A    []inner `json:"a"`
			Next *job
		}
		same[1] = wire.For[job]().Fingerprint()
	}
	{
		type job struct {
			Next *job
			A    []inner
		}
		different = append(different, wire.For[job]().Fingerprint())
	}
	{
		type job struct {
			B    []inner
			Next *job
		}
		different = append(different, wire.For[job]().Fingerprint())
	}
	{
		type task struct {
			A    []inner
			Next *task
		}
		different = append(different, wire.For[task]().Fingerprint())
	}
	{
		type inner struct{ N uint }
		type job struct {
			A    []inner
			Next *job
		}
		different = append(different, wire.For[job]().Fingerprint())
	}
	return same, different
}

func TestWireFingerprintsFollowStructure(t *testing.T) {
	same, different := wireVariants()
	assert.Equal(t, same[0], same[1])
	assert.NotContains(t, different, same[0])
	assert.NotEqual(t, wire.For[[2]int]().Fingerprint(), wire.For[[3]int]().Fingerprint())
}

func TestWireNamesTheTypeThatItCannotReceive(t *testing.T) {
	type stranger struct{ N int }
	_, err := wire.For[any]().Decode(encoded[any](t, stranger{1}), wireLimit)
	require.ErrorContains(t, err, `/value/wire_test.stranger", which this process does not know; call remote.RegisterType`)

	type changed struct{ N int }
	data := encoded[any](t, changed{1})
	{
		type changed struct{ N float64 }
		wire.For[changed]()
	}
	_, err = wire.For[any]().Decode(data, wireLimit)
	require.ErrorContains(t, err, `/value/wire_test.changed", which this process defines differently`)

	type twin int
	wire.For[twin]()
	{
		type twin int
		wire.For[twin]()
	}
	_, err = wire.For[any]().Decode(encoded[any](t, twin(1)), wireLimit)
	require.ErrorContains(t, err, "two types here have that name")

	type mentioned struct{ N int }
	wire.For[map[string][]mentioned]()
	assert.Equal(t, []any{mentioned{1}, &mentioned{2}}, sent(t, []any{mentioned{1}, &mentioned{2}}))
	assert.Equal(t, 1, bytes.Count(encoded(t, []any{mentioned{1}, mentioned{2}}), []byte("mentioned")))
}
