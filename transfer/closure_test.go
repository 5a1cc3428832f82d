package transfer_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

// opaque keeps the compiler from turning a captured variable into a constant.
//
//go:noinline
func opaque[T any](v T) T { return v }

// holding returns a closure, made in generic code, that captures v by value.
func holding[T any](v T) func() T { return func() T { return v } }

//go:noinline
func counter(n int) func() int { return func() int { n++; return n } }

type spot struct{ X, Y int }

func (s spot) sum() int { return s.X + s.Y }

func (s *spot) step() int { s.X++; return s.X }

func crossesUnasked[T any](t *testing.T, v T) {
	t.Helper()
	assert.Equal(t, v, mustCopy(t, holding(v))())
}

func TestClosuresOverWhatCannotChangeCross(t *testing.T) {
	n, s, at, p := opaque(3), strings.Repeat("ab", 2), time.Now(), opaque(spot{1, 2})
	fn := func() string { return fmt.Sprint(n, s, at, p) }
	assert.Equal(t, fn(), mustCopy(t, fn)())
	assert.Equal(t, fn(), mustCopy(t, crate[any]{func() string { return fn() + s[:0] }}).Item.(func() string)())
	assert.Equal(t, 3, mustCopy(t, p.sum)())

	crossesUnasked(t, [2]string{s, s})
	crossesUnasked[any](t, p)
	crossesUnasked[error](t, nil)
	crossesUnasked(t, io.EOF)
	crossesUnasked(t, fmt.Errorf("wrapped: %w", io.EOF))
	crossesUnasked(t, []int(nil))
	crossesUnasked(t, new(struct{}))
	crossesUnasked(t, reflect.TypeFor[int]())
	crossesUnasked(t, transfer.Share([]int{1}))

	for i := range 2 {
		assert.Equal(t, i, mustCopy(t, func() int { return i })())
	}
}

func TestClosuresKeepHandlesAndContexts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	var calls atomic.Int64
	logger := slog.New(slog.DiscardHandler)
	fn := mustCopy(t, func() (*slog.Logger, error) { calls.Add(1); wg.Done(); return logger, ctx.Err() })

	wg.Add(1)
	cancel()
	got, err := fn()
	wg.Wait()
	assert.Same(t, logger, got)
	assert.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 1, calls.Load())

	var later context.Context
	usesLater := transfer.Use(func() context.Context { return later })
	later = ctx
	assert.Same(t, ctx, mustCopy(t, usesLater)())
}

func TestACapturedStringIsCopied(t *testing.T) {
	buffer := []byte("before")
	s := unsafe.String(&buffer[0], len(buffer))
	inner := func() string { return s }
	copies := mustCopy(t, []func() string{inner, func() string { return inner() + "!" }})
	copy(buffer, "after!")
	assert.Equal(t, "before", copies[0]())
	assert.Equal(t, "before!", copies[1]())
}

func TestARefusalNamesTheCaptureAndBothWaysOut(t *testing.T) {
	results, done := make([]int, opaque(1)), make(chan int)
	inStruct := opaque(crate[map[int]int]{map[int]int{}})
	for want, fn := range map[string]any{
		"captures a variable of type []int, which can change":                                    func() { results[0] = 1 },
		"type *int, which can change (a variable that is assigned":                               counter(1),
		"with the field Item of type map[int]int":                                                func() { inStruct.Item[0] = 1 },
		"(*Builder).Len is a method value, so it captures its receiver of type *strings.Builder": new(strings.Builder).Len,
		"type io.Reader":          holding[io.Reader](new(bytes.Buffer)),
		"type error":              holding[error](&fs.PathError{Err: io.EOF}),
		"type chan int":           func() { close(done) },
		"type *os.File":           holding(os.Stdin),
		"made by package reflect": reflect.ValueOf(new(bytes.Buffer)).MethodByName("Reset").Interface(),
	} {
		refusal := mustRefuse(t, crate[any]{fn})
		assert.Equal(t, "crate.Item", refusal.Path)
		assert.Contains(t, refusal.Reason, want)
		assert.Contains(t, refusal.Fix, "transfer.Use")
		assert.Contains(t, refusal.Fix, "transfer.Trust to share it")
	}
	assert.Regexp(t, `counter\.func1 \(.*closure_test\.go:\d+\) captures`, mustRefuse(t, counter(1)).Reason)
	assert.Contains(t, mustRefuse(t, holding(done)).Fix, "transfer.Use cannot copy that, so use a transfer.Channel")
}

func TestAPulledIteratorIsRefusedEvenWithUse(t *testing.T) {
	next, stop := iter.Pull(slices.Values([]int{1, 2}))
	defer stop()
	first := func() int { n, _ := next(); return n }
	assert.Contains(t, mustRefuse(t, first).Fix, "transfer.Use cannot copy that, so pull from it on this side")
	assert.Contains(t, mustRefuse(t, transfer.Use(first)).Reason, "iter.Pull iterator")
	assert.Contains(t, mustRefuse(t, transfer.Use(stop)).Reason, "iter.Pull iterator")
	assert.Equal(t, 1, first())
}

func TestARefusalGivesThePathThroughCaptures(t *testing.T) {
	inner := counter(1)
	assert.Equal(t, "value.(captured func() int)", mustRefuse(t, func() int { return inner() + 1 }).Path)

	holder := opaque(&crate[*os.File]{os.Stdin})
	refusal := mustRefuse(t, transfer.Use(func() string { return holder.Item.Name() }))
	assert.Equal(t, "value.(captured *transfer_test.crate[*os.File]).Item", refusal.Path)
	assert.Contains(t, refusal.Fix, "transfer.Trust instead of transfer.Use")
}

func TestUseCopiesAtEachSend(t *testing.T) {
	fn := transfer.Use(counter(0))
	first, second := mustCopy(t, fn), mustCopy(t, fn)
	assert.Equal(t, []int{1, 2, 1, 1}, []int{first(), first(), second(), fn()})
	assert.Equal(t, 2, mustCopy(t, fn)(), "a later send sees the sender's changes")
	assert.Equal(t, 3, mustCopy(t, first)(), "a copy can be sent on")

	p := &spot{X: 1}
	assert.Equal(t, 2, mustCopy(t, transfer.Use(p.step))())
	assert.Equal(t, 1, p.X)
}

func TestUseKeepsIdentityWithinATransfer(t *testing.T) {
	type account struct {
		Spot       *spot
		Step, Same func() int
		Read       func() int
	}
	p := new(spot)
	step := transfer.Use(p.step)
	y := &p.X
	out := mustCopy(t, account{p, step, step, transfer.Use(func() int { return *y })})
	assert.Equal(t, []int{1, 2, 2}, []int{out.Step(), out.Same(), out.Read()})
	assert.Equal(t, 2, out.Spot.X)
	assert.Zero(t, p.X)
}

func TestUseCoversWhatTheFunctionReaches(t *testing.T) {
	shared := transfer.Trust(counter(10))
	steps := []func() int{counter(0), shared}
	fn := transfer.Use(func() int { return steps[0]() + steps[1]() })
	assert.Equal(t, 1+11, mustCopy(t, fn)())
	assert.Equal(t, []int{1, 12}, []int{steps[0](), shared()})

	assert.Equal(t, "value[1]", mustRefuse(t, []func() int{fn, counter(0)}).Path, "but not its neighbours")

	used := transfer.Use(counter(0))
	assert.Equal(t, 2, mustCopy(t, func() int { return used() + 1 })(), "its holder needs no Use")
	assert.Equal(t, 1, used())
}

func TestARecursiveClosureCallsItsCopy(t *testing.T) {
	calls := 0
	var fib func(int) int
	fib = func(n int) int {
		if calls++; n < 2 {
			return n
		}
		return fib(n-1) + fib(n-2)
	}
	assert.Equal(t, 55, mustCopy(t, transfer.Use(fib))(10))
	assert.Zero(t, calls)
}

func TestLongAndSharedChainsOfClosures(t *testing.T) {
	chain, lattice := transfer.Use(counter(0)), transfer.Use(counter(0))
	for range 100_000 {
		inner := chain
		chain = func() int { return inner() + 1 }
	}
	assert.Equal(t, 100_001, mustCopy(t, chain)())

	for range 200 { // with 2^200 paths to the counter
		a, b := lattice, opaque(lattice)
		lattice = func() int {
			if opaque(false) {
				return b()
			}
			return a()
		}
	}
	assert.Equal(t, []int{1, 1}, []int{mustCopy(t, lattice)(), lattice()})
}

func TestUseAndTrustCoverOneClosure(t *testing.T) {
	fn := transfer.Trust(counter(0))
	assert.Equal(t, []int{1, 2}, []int{mustCopy(t, fn)(), fn()})
	assert.Equal(t, []int{3, 3}, []int{mustCopy(t, transfer.Use(fn))(), fn()}, "the later call decides")
	assert.Contains(t, mustRefuse(t, counter(0)).Reason, "captures")

	assert.NotNil(t, mustCopy(t, transfer.Trust[any](counter(0))))
	assert.NotNil(t, mustCopy(t, transfer.Use[any](counter(0))))
	assert.Nil(t, transfer.Trust[func()](nil))
	assert.Nil(t, transfer.Use[func()](nil))
	assert.Equal(t, 4, mustCopy(t, transfer.Use(double))(2))
	assert.PanicsWithValue(t, "transfer: Trust needs a func, not int; use Share for other values", func() { transfer.Trust(1) })
	assert.PanicsWithValue(t, "transfer: Use needs a func, not int; other values are copied without it", func() { transfer.Use(1) })
}

func sorter[T int | string]() func([]T) { return slices.Sort[[]T] }

func pairOf[A, B any](a A, b B) func() (A, B) { return func() (A, B) { return a, b } }

// A generation counts the times that it has been copied.
type generation int

func (s *generation) TransferCopy(dst *generation, _ *transfer.Scope) error {
	*dst = *s + 1
	return nil
}

func TestClosuresOfGenericCode(t *testing.T) {
	numbers := []int{2, 1}
	mustCopy(t, sorter[int]())(numbers)
	assert.Equal(t, []int{1, 2}, numbers)

	// These share their code, and each is copied as its real type.
	p, buffer, mu := &spot{1, 2}, bytes.NewBufferString("text"), new(sync.Mutex)
	assert.Equal(t, p, mustCopy(t, transfer.Use(holding(p)))())
	assert.NotSame(t, p, mustCopy(t, transfer.Use(holding(p)))())
	assert.Equal(t, "text", mustCopy(t, transfer.Use(holding(buffer)))().String())
	assert.Same(t, mu, mustCopy(t, holding(mu))())
	assert.Equal(t, 1, mustCopy(t, holding(1))())
	assert.Equal(t, generation(2), mustCopy(t, transfer.Use(holding(generation(1))))())

	refusal := mustRefuse(t, transfer.Use(pairOf(p, buffer)))
	assert.Contains(t, refusal.Reason, "generic code, which hides the real type of the <some pointer>")
	assert.Contains(t, refusal.Fix, "pass the data as the argument")
}

func TestALibrarysPrivateClosureGetsAdviceThatWorks(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	refusal := mustRefuse(t, response.TLS)
	assert.Contains(t, refusal.Fix, "private to tls.ConnectionState")
	assert.Contains(t, refusal.Fix, "transfer.Share")
	assert.NotRegexp(t, "Trust|Use", refusal.Fix)
	assert.Same(t, response.TLS, mustCopy(t, transfer.Share(response.TLS)).Value())

	state := mustCopy(t, transfer.Use(holding(response.TLS)))()
	assert.Equal(t, keyingMaterial(t, response.TLS), keyingMaterial(t, state))
}

func keyingMaterial(t *testing.T, state *tls.ConnectionState) []byte {
	key, err := state.ExportKeyingMaterial("test", nil, 16)
	require.NoError(t, err)
	return key
}

type configured struct{ limits []int }

func TestShareTypeAppliesToClosuresAlreadySeen(t *testing.T) {
	c := &configured{limits: []int{1}}
	mustCopy(t, transfer.Use(holding(c)))
	transfer.ShareType[configured]()
	assert.Same(t, c, mustCopy(t, holding(c))())
}

func TestAVariableIsNotSharedForHavingAnErrorMethod(t *testing.T) {
	var byReference codeError
	byPointer := &codeError{}
	for _, fn := range []func(){func() { byReference.code++ }, func() { byPointer.code++ }} {
		assert.Contains(t, mustRefuse(t, fn).Fix, "transfer.Use")
		mustCopy(t, transfer.Use(fn))()
	}
	assert.Zero(t, byReference.code+byPointer.code)

	sentinel := errGone
	assert.Same(t, errGone, mustCopy(t, func() *statusError { return sentinel })())
}
