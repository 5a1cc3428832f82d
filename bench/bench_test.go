package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPublishComparesWithTheBestPeerAndKeepsTheProse(t *testing.T) {
	r := result{
		row: row{
			group: "Group", name: "work", peers: make([]contender, 2), limits: make([]contender, 1),
			targets: []target{timesBest(2), times(0.9, "limit"), allocsAtMost(1)},
		},
		figures: []figures{{name: "Cloister", wall: 100, allocs: 1}, {name: "slow", wall: 900}, {name: "quick", wall: 250}, {name: "limit", wall: 50}},
	}
	dir := t.TempDir()
	page := filepath.Join(dir, "performance.md")
	require.NoError(t, os.WriteFile(page, []byte("prose\n"+marker+"stale"), 0o600))
	publish(dir, []result{r}, nil, "method")

	text := string(must(os.ReadFile(page)))
	assert.Contains(t, text, "prose\n"+marker)
	assert.NotContains(t, text, "stale")
	assert.Contains(t, text, "| 2.50× quick; 0.50× limit | 2× met; 0.9× MISSED; ≤ 1 allocs met |")
	assert.Contains(t, string(must(os.ReadFile(filepath.Join(dir, "performance.svg")))), "Group: work")
}

func TestARowOfEachKindRuns(t *testing.T) {
	pattern, ran := regexp.MustCompile(`^(Submit: one at a time|Map: 10 tiny|Copy: an order|Thread:)`), 0
	for _, r := range allRows() {
		if pattern.MatchString(r.title()) {
			ran++
			for _, f := range measure(r, 1, time.Millisecond) {
				assert.Positive(t, f.wall, "%s: %s", r.title(), f.name)
			}
		}
	}
	assert.GreaterOrEqual(t, ran, 4)
}
