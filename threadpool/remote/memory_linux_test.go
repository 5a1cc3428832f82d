package remote_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

const largeValue = 64 << 20

// peakMemory returns the most that has been resident in this process.
func peakMemory(context.Context, int) (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	return testutil.Must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1024, err
}

func init() {
	remote.Register("peakMemory", peakMemory)
	// A sender has one large value echoed, and prints how much each side grew, in its size.
	roles["sender"] = func(ctx context.Context, node string) {
		s := &scene{ctx: ctx}
		if node == "" {
			s.pool = testutil.Must(remote.Processes(ctx, 1))
		} else {
			s.pool = testutil.Must(remote.Dial(ctx, []string{node}, secret))
		}
		defer s.pool.Close()
		there, here := testutil.Must(call(s, peakMemory, 0)), testutil.Must(peakMemory(ctx, 0))
		testutil.Must(threadpool.Map(ctx, s.pool, [][]byte{bytes.Repeat([]byte{1}, largeValue)}, reverse))
		fmt.Println((testutil.Must(peakMemory(ctx, 0))-here)/largeValue, (testutil.Must(call(s, peakMemory, 0))-there)/largeValue)
	}
}

func TestALargeValueTakesThreeTimesItsSizeAtMost(t *testing.T) {
	if testutil.Race {
		t.Skip("the race detector's own memory would be counted")
	}
	s := newScene(t)
	nodes, _ := s.nodes(1)
	for _, node := range []string{"", nodes[0]} {
		_, line := s.play("sender " + node)
		var here, there float64
		testutil.Must(fmt.Sscan(line, &here, &there))
		t.Log(node, line)
		// The sender has the argument, its encoding and the result. The network's buffers
		// do not grow with the value.
		const buffers = 16.0 * (1 << 20) / largeValue
		assert.LessOrEqual(t, here, 3+buffers)
		assert.LessOrEqual(t, there, 3+buffers)
	}
}
