package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote"
)

func TestMain(m *testing.M) {
	remote.ServeIfWorker()
	servePeerIfAsked()
	code := m.Run()
	check(os.RemoveAll(scratch))
	os.Exit(code)
}

func sampleReport() report {
	measured := func(name string, ours float64, targets ...target) result {
		return result{
			row{group: savinaGroup, name: name, peers: make([]contender, 2), limits: make([]contender, 1), targets: targets},
			[]figures{{name: "Cloister", wall: ours, cpu: 300, allocs: 1}, {name: "slow", wall: 900}, {name: "quick", wall: 400, cpu: 200}, {name: "limit", wall: 50}},
		}
	}
	return report{
		results: []result{
			measured("good", 100, timesBest(2), times(0.9, "limit"), allocsAtMost(1), cpuAtMost(1.25)),
			measured("bad", 1600, timesBest(0.8)),
		},
		findings: []finding{{"flat", verdict{measured: "1 KB", target: "< 2 KB", reached: true}}},
	}
}

func repositoryWith(t *testing.T, readme string) string {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "docs"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docs", "performance.md"), []byte("prose\n"+resultsStart+"stale"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "README.md"), []byte(readme), 0o600))
	return dir
}

func TestPublishRewritesTheFiguresAndKeepsTheProse(t *testing.T) {
	dir := repositoryWith(t, "above\n"+tableStart+"stale\n"+tableEnd+"below\n")
	require.NoError(t, sampleReport().publish(dir))
	read := func(path string) string { return string(must(os.ReadFile(filepath.Join(dir, path)))) }

	text := read("docs/performance.md")
	assert.Contains(t, text, "prose\n"+resultsStart)
	assert.NotContains(t, text, "stale")
	assert.Contains(t, text, "| 4.00× quick; 0.50× limit; 1.0 allocs; 1.50× the CPU | 2× met; 0.9× MISSED; ≤ 1 met; ≤ 1.25× MISSED |")
	assert.Contains(t, text, "| 1.00× | 2× MISSED |", "the geometric mean")
	assert.Contains(t, text, "| flat | 1 KB | < 2 KB met |")
	assert.Equal(t, "above\n"+tableStart+"\n| Work | Mean | Best row | Worst row |\n|---|---|---|---|\n"+
		"| Unpinned Savina | 1.00× | 4.00× quick: good | 0.25× quick: bad |\n\n"+tableEnd+"below\n", read("README.md"))
	assert.Contains(t, read("docs/performance.svg"), "Unpinned Savina: good")
}

func TestPublishNeedsItsMarks(t *testing.T) {
	assert.ErrorContains(t, sampleReport().publish(repositoryWith(t, tableStart)), tableEnd)
	_, err := readPages("..")
	assert.NoError(t, err, "this repository has them")
}

func TestMissesComeWorstFirst(t *testing.T) {
	var got []string
	for _, f := range sampleReport().misses() {
		got = append(got, f.measured)
	}
	assert.Equal(t, []string{"0.25× quick", "1.00×", "0.50× limit", "1.50× the CPU"}, got)
}

func TestEveryRowRunsAndCanBeJudged(t *testing.T) {
	*size, *quick, *rounds, *sampleTime = 0.002, true, 1, time.Microsecond
	titles := map[string]bool{}
	for _, r := range allRows() {
		assert.False(t, titles[r.title()], "two rows are called %s", r.title())
		titles[r.title()] = true
		if strings.HasPrefix(r.title(), "Copy") && r.ops > 1 {
			continue // the largest copies take seconds
		}
		for i, peer := range r.peers {
			// Proto.Actor's remoting has races of its own, such as on gRPC's logger.
			if testutil.Race && (peer.name == "Proto.Actor remote" || peer.name == "Proto.Actor grains") {
				r.peers[i].setup = r.ours.setup
			}
		}
		measured := result{r, measure(r, *rounds, *sampleTime)}
		for _, f := range measured.figures {
			assert.Positive(t, f.wall, "%s: %s", r.title(), f.name)
		}
		for _, v := range measured.verdicts() {
			assert.NotEmpty(t, v.measured, r.title())
		}
	}
	for _, p := range properties() {
		assert.NotEmpty(t, p.measure().measured, p.title())
	}
}
