package survey_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/transfer"
)

// A sample is a value of a library's type.
type sample struct {
	name  string
	build func() any
	// use reads all of the value, changes what it can, and reads it again. If two
	// values share memory, using one therefore changes the other's transcript.
	use func(any, *transcript)
}

var samples []sample

func define[T any](name string, build func() T, use func(T, *transcript)) {
	samples = append(samples, sample{name, func() any { return build() }, func(v any, log *transcript) { use(v.(T), log) }})
}

func (s sample) transcript(v any) string { return record(func(log *transcript) { s.use(v, log) }) }

// expected returns the transcript of a value that has been sent nowhere.
func (s sample) expected(t *testing.T) string {
	t.Helper()
	want := s.transcript(s.build())
	require.NotContains(t, want, "panic:")
	require.Equal(t, want, s.transcript(s.build()), "the sample must be repeatable")
	return want
}

func TestCopiesWorkLikeTheirOriginals(t *testing.T) {
	pool := newThreads(t)
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			want, original := s.expected(t), s.build()
			early, err := transfer.Copy(original)
			require.NoError(t, err)
			late := must(transfer.Copy(original))
			returned, err := run(t, pool, echo, original)
			require.NoError(t, err)
			runtime.GC()

			assert.Equal(t, want, s.transcript(early), "a copy")
			assert.Equal(t, want, s.transcript(original), "the original, after its copy was used")
			assert.Equal(t, want, s.transcript(late), "a copy, after the original was used")
			assert.Equal(t, want, s.transcript(returned), "a copy that went to a worker and back")
		})
	}
}

// The race detector sees sharing that leaves no trace in a transcript, such as a cache.
func TestCopiesAndOriginalsCanBeUsedAtOnce(t *testing.T) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			want, original := s.expected(t), s.build()
			copied, err := transfer.Copy(original)
			require.NoError(t, err)
			var wg sync.WaitGroup
			for _, v := range []any{original, copied} {
				wg.Go(func() { assert.Equal(t, want, s.transcript(v)) })
			}
			wg.Wait()
		})
	}
}

func TestValuesCrossProcessesIntact(t *testing.T) {
	pool := newProcesses(t)
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			returned, err := run(t, pool, echo, s.build())
			if s.name == "validator" { // a handle
				assert.Contains(t, refusal(t, err).Reason, "handle")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, s.expected(t), s.transcript(returned))
		})
	}
}

// refusal checks that err is a refusal that gives a place, a cause and a way out.
func refusal(t *testing.T, err error) *transfer.Error {
	t.Helper()
	var refused *transfer.Error
	require.ErrorAs(t, err, &refused)
	assert.NotEmpty(t, refused.Path)
	assert.NotEmpty(t, refused.Reason)
	assert.NotEmpty(t, refused.Fix)
	return refused
}
