package survey_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/dolthub/swiss"
	"github.com/dop251/goja"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"
	"github.com/valyala/fastjson"
	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v3"
	"golang.org/x/net/html"

	"github.com/cloister-go/cloister/transfer"
)

// What is refused here lies in a library's private fields, where a user can
// neither wrap a function nor add a method. The advice must work on the whole value.
func TestRefusalsGiveAdviceThatCanBeFollowed(t *testing.T) {
	withChannel, withBuiltins := goja.New(), goja.New()
	require.NoError(t, withChannel.Set("events", make(chan int)))
	must(withBuiltins.RunString("Math.max(1, 2)")) // its built-in functions are closures over the runtime
	for name, v := range map[string]any{
		"goja with a channel": withChannel, "goja with built-in functions": withBuiltins,
		"goja program with a regexp": goja.MustCompile("a.js", "/b+/", true),
		"yaml decoder on a file":     yaml.NewDecoder(os.Stdin), "html tokenizer on a file": html.NewTokenizer(os.Stdin),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := transfer.Copy(v)
			refused := refusal(t, err)
			t.Log(err)
			assert.NotContains(t, refused.Fix, "Trust")
			assert.NotContains(t, refused.Fix, "transfer.Use")
			assert.Regexp(t, `transfer\.(Share|Move)`, refused.Fix)
			assert.Same(t, v, must(transfer.Copy(transfer.Share(v))).Value())
		})
	}
}

// A fastjson key is a string over the parser's buffer, which the next Parse overwrites.
func TestCopiesOutliveAReusedParser(t *testing.T) {
	var parser fastjson.Parser
	copied := must(transfer.Copy(must(parser.Parse(`{"first":"one"}`))))
	must(parser.Parse(`{"other":"two"}`))
	assert.JSONEq(t, `{"first":"one"}`, copied.String())
}

func TestAStarlarkDictWorksOnAThreadAndIsRefusedForAProcess(t *testing.T) {
	key := starlark.String("long enough to be hashed with the seed of this process")
	dict := starlark.NewDict(1)
	require.NoError(t, dict.SetKey(key, starlark.True))

	_, found, err := must(run(t, newThreads(t), echo, any(dict))).(*starlark.Dict).Get(key)
	require.NoError(t, err)
	assert.True(t, found)

	_, err = run(t, newProcesses(t), echo, any(dict))
	require.ErrorContains(t, err, "its keys would not be found")
}

func TestACopyOnWriteTreeWorksOnAThreadAndIsRefusedForAProcess(t *testing.T) {
	tree := new(btree.Map[int, bool])
	tree.Set(1, true)

	copied := must(run(t, newThreads(t), echo, any(tree))).(*btree.Map[int, bool])
	snapshot := copied.Copy()
	copied.Set(2, true)
	assert.Equal(t, []int{1}, snapshot.Keys())

	for _, v := range []any{tree, btree.NewBTreeG(cmp.Less[int])} {
		_, err := run(t, newProcesses(t), echo, v)
		require.ErrorContains(t, err, "a write could show in both")
	}
}

func TestATableThatBorrowsTheRuntimesHashIsRefusedForAProcess(t *testing.T) {
	table := swiss.NewMap[string, int](1)
	table.Put("key", 1)
	assert.True(t, must(run(t, newThreads(t), echo, any(table))).(*swiss.Map[string, int]).Has("key"))
	_, err := run(t, newProcesses(t), echo, any(table))
	require.ErrorContains(t, err, "keys would not be found")
}

func TestAPrometheusMetricIsAHandle(t *testing.T) {
	for _, metric := range []any{
		prometheus.NewCounter(prometheus.CounterOpts{}), prometheus.NewCounterVec(prometheus.CounterOpts{}, nil),
		prometheus.NewGauge(prometheus.GaugeOpts{}), prometheus.NewGaugeVec(prometheus.GaugeOpts{}, nil),
		prometheus.NewHistogram(prometheus.HistogramOpts{}), prometheus.NewHistogramVec(prometheus.HistogramOpts{}, nil),
		prometheus.NewSummary(prometheus.SummaryOpts{}), prometheus.NewSummaryVec(prometheus.SummaryOpts{}, nil),
		prometheus.NewSummary(prometheus.SummaryOpts{Objectives: map[float64]float64{0.5: 0.05}}), prometheus.NewRegistry(),
	} {
		assert.Same(t, metric, must(run(t, newThreads(t), echo, metric)))
		_, err := run(t, newProcesses(t), echo, metric)
		assert.ErrorAs(t, err, new(*transfer.Error))
	}
}
