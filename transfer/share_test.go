package transfer_test

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

func TestSharedValuesOfEveryLayoutAreTheSendersOwn(t *testing.T) {
	type mixed struct {
		flag  bool
		files [2]*os.File
		s     []int
		v     any
		name  string
	}
	src := mixed{true, [2]*os.File{1: os.Stdin}, make([]int, 1, 5), make(chan int), "n"}
	out := mustCopy(t, []transfer.Shared[mixed]{transfer.Share(src)})[0].Value()
	assert.Equal(t, src, out)
	assert.Same(t, &src.s[0], &out.s[0])
	assert.Equal(t, 5, cap(out.s))
}

func TestShareType(t *testing.T) {
	type client struct{ requests chan int }
	type cache struct{ hits []int }
	type sink interface{ Close() error }
	type message struct {
		Client  *client
		Value   client
		Cache   *cache
		Private cache
		Sink    sink
		Any     any
	}
	c := &client{make(chan int)}
	src := message{c, *c, &cache{}, cache{[]int{1}}, os.Stdin, c}

	transfer.ShareType[client]()
	transfer.ShareType[*cache]()
	transfer.ShareType[sink]()
	out := mustCopy(t, src)
	assert.Same(t, c, out.Client)
	assert.Same(t, c, out.Any)
	assert.Equal(t, c.requests, out.Value.requests)
	assert.Same(t, src.Cache, out.Cache)
	assert.Same(t, os.Stdin, out.Sink)
	assert.NotSame(t, &src.Private.hits[0], &out.Private.hits[0])
}

func TestMovedValueIsTakenOnce(t *testing.T) {
	file := os.Stdin
	moved := transfer.Move(&file)
	assert.Nil(t, file)

	var takers atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		out := mustCopy(t, []any{moved})[0].(transfer.Moved[*os.File])
		wg.Go(func() {
			if got, err := out.Take(); err == nil {
				assert.Same(t, os.Stdin, got)
				takers.Add(1)
			} else {
				assert.ErrorIs(t, err, transfer.ErrTaken)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, takers.Load())
}

func TestMovedValueSurvivesARefusal(t *testing.T) {
	moved := transfer.Move(new([]int{1}))
	assert.Equal(t, "value[1]", mustRefuse(t, []any{moved, os.Stdin}).Path)
	got, err := moved.Take()
	require.NoError(t, err)
	assert.Equal(t, []int{1}, got)
}

func TestMoveOfNilIsEmpty(t *testing.T) {
	_, err := transfer.Move[int](nil).Take()
	assert.ErrorIs(t, err, transfer.ErrTaken)
}
