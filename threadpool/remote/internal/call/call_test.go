package call_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/pool"
	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/internal/transport"
	"github.com/cloister-go/cloister/supervision"
	"github.com/cloister-go/cloister/threadpool/remote/internal/call"
)

type (
	request struct {
		Values []any
		Fn     func()
	}
	private struct{ n int }
)

var errPrivate = errors.New("not registered")

func length(_ context.Context, r request) (int, error) {
	if r.Fn != nil {
		r.Fn()
	}
	return len(r.Values), nil
}

func forbidden(context.Context, request) (int, error) { panic("a peer has named code") }

func init() {
	if err := call.Register("length", length); err != nil {
		panic(err)
	}
}

func body(c *call.Codec, fn any, arg request) []byte {
	return testutil.Must(c.Encode(fn, &arg)).(*call.Call).Body.Data
}

// byPlace returns calls that name a function, a type or a closure by its place.
func byPlace() (calls [][]byte) {
	named := body(call.ForNodes, length, request{})
	named = named[:len(named)-2] // less the two nil fields
	placed := len(body(call.ForProcesses, length, request{})) - 2
	text := "a peer has named a closure"
	for _, arg := range []request{{Values: []any{private{1}}}, {Fn: func() { panic("a peer has named code") }}, {Fn: func() { panic(text) }}} {
		calls = append(calls, append(named[:len(named):len(named)], body(call.ForProcesses, length, arg)[placed:]...))
	}
	return append(calls, body(call.ForProcesses, forbidden, request{}))
}

func TestNothingThatANodesPeerSendsNamesAPlace(t *testing.T) {
	for _, c := range byPlace() {
		_, err := call.ForNodes.Run(t.Context(), c, func() {}, nil)
		require.Regexp(t, "by its address|cannot leave its process|does not speak", err)
	}
	require.NotErrorIs(t, call.ForNodes.DecodeError(call.ForProcesses.EncodeError(errPrivate)), errPrivate)
}

func FuzzTask(f *testing.F) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Hour)
	defer cancel()
	for _, c := range append(byPlace(), body(call.ForNodes, length, request{Values: []any{1, "two"}})) {
		f.Add(append(transport.AppendContext(ctx, nil), c...))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		ctx, deadline, body, err := transport.ParseContext(record)
		defer deadline.Release()
		if err != nil {
			return
		}
		if result, err := call.ForNodes.Run(ctx, body, func() {}, nil); err == nil {
			require.NoError(t, call.ForNodes.Decode(nil, result, new(int)))
		}
	})
}

func FuzzFailure(f *testing.F) {
	for _, c := range []*call.Codec{call.ForNodes, call.ForProcesses} {
		f.Add(c.EncodeRefusal(errors.Join(errPrivate, transport.ErrProtocol)))
		f.Add(c.EncodeRefusal(supervision.NewRemoteException("class", "message", "stack", private{1})))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		err := call.ForNodes.DecodeRefusal(body)
		require.Error(t, err)
		require.NotErrorIs(t, err, errPrivate)
	})
}

func BenchmarkRun(b *testing.B) {
	double := pool.Func[int, int](func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	body, buf := testutil.Must(call.ForProcesses.Encode(double, new(1))).(*call.Call).Body.Data, make([]byte, 0, 8)
	b.ReportAllocs()
	for b.Loop() {
		testutil.Must(call.ForProcesses.Run(b.Context(), body, func() {}, buf))
	}
}
