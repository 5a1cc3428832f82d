package transport_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
)

// A transcript writes out again the records that it is given.
type transcript struct{ bytes []byte }

func (*transcript) Begin(transport.Header) {}

func (t *transcript) Handle(h transport.Header, body []byte) error {
	t.bytes = append(h.Append(t.bytes), body...)
	return nil
}

func TestRecordsSurviveAnyCuttingOfTheStream(t *testing.T) {
	r := rand.New(rand.NewPCG(testutil.Seed(t), 0))
	var out transport.Outbox
	var parser transport.Parser
	var want, got transcript
	pass := func() {
		chunk := make([]byte, 1<<r.IntN(16))
		left := out.Len()
		n := out.Read(chunk)
		require.Equal(t, min(left, len(chunk)), n)
		require.Equal(t, n == left, out.Empty())
		require.NoError(t, parser.Parse(chunk[:n], &got))
	}
	for id := range uint64(2000) {
		head := []byte("head")[:r.IntN(5)]
		size := r.IntN(1 << r.IntN(15))
		rest := append(transport.Alloc(size), bytes.Repeat([]byte{byte(id)}, size)...)
		whole := append(bytes.Clone(head), rest...)
		require.NoError(t, want.Handle(transport.Header{Kind: transport.Task, Number: id, Size: len(whole)}, whole))
		switch r.IntN(3) {
		case 0:
			out.Add(transport.Task, id, whole)
		case 1:
			out.AddOwned(transport.Task, id, head, rest)
		default:
			b := &transport.Buffer{Data: rest}
			out.AddBuffer(transport.Task, id, head, b)
			b.Release() // which must not free it yet
		}
		for range r.IntN(3) {
			pass()
		}
	}
	for !out.Empty() {
		pass()
	}
	assert.True(t, bytes.Equal(want.bytes, got.bytes))
}

func TestARecordPastTheLimitIsRefusedAtItsHeader(t *testing.T) {
	var parser transport.Parser
	header := transport.Header{Kind: transport.Task, Size: 2 * transport.MaxValueSize}.Append(nil)
	require.ErrorIs(t, parser.Parse(header, new(transcript)), transport.ErrProtocol)
}

func TestAWatchdogWaitsForItsWholeTimeout(t *testing.T) {
	w := transport.Watchdog{Timeout: 5 * time.Minute}
	require.NoError(t, w.Check(false))
	require.NoError(t, w.Check(true))
	silence := transport.BeatInterval(w.Timeout)
	for w.Check(false) == nil {
		silence += transport.BeatInterval(w.Timeout)
	}
	assert.Equal(t, w.Timeout, silence)
}

func FuzzParser(f *testing.F) {
	f.Add(append(transport.Header{Kind: transport.Task, Number: 1, Size: 4}.Append(nil), "body and more"...), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, cut uint8) {
		var parser transport.Parser
		var got transcript
		for rest := stream; len(rest) > 0; {
			n := min(int(cut)+1, len(rest))
			if parser.Parse(rest[:n], &got) != nil {
				break
			}
			rest = rest[n:]
		}
		require.True(t, bytes.HasPrefix(stream, got.bytes))
	})
}

func TestADeadlineThatHasTravelledPassesByItselfOrIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		receive := func() (context.Context, *transport.Deadline) {
			ctx, deadline, _, err := transport.ParseContext(transport.AppendContext(sender, nil))
			require.NoError(t, err)
			return ctx, deadline
		}
		released, deadline := receive()
		deadline.Release()
		passing, _ := receive()
		due, _ := passing.Deadline()
		assert.Equal(t, time.Hour, time.Until(due))
		<-passing.Done()
		assert.Zero(t, time.Until(due))
		assert.Equal(t, [2]error{context.DeadlineExceeded, context.Canceled}, [2]error{passing.Err(), released.Err()})
	})
}
