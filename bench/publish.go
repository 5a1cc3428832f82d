package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// What follows this line of performance.md is made here.
const marker = "<!-- The bench command writes everything below. -->\n"

func publish(dir string, results []result, costs []cost, method string) {
	path := filepath.Join(dir, "performance.md")
	prose, _, found := strings.Cut(string(must(os.ReadFile(path))), marker)
	expect(found, true)

	doc := prose + marker + fmt.Sprintf("\n## Results\n\n%s, %d cores, %s, %s/%s; %s.\n\n",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, method)
	doc += "![Cloister's speed against the contender that each target names](performance.svg)\n"
	group := ""
	for _, r := range results {
		if r.group != group {
			group = r.group
			doc += "\n### " + group + "\n\n" + r.tableHead()
		}
		doc += r.tableRow()
	}
	doc += "\n### Idle and memory\n\n| Cost | Measured | Target |\n|---|---|---|\n"
	for _, c := range costs {
		doc += cells(c.name, c.figure, c.outcome())
	}
	check(os.WriteFile(path, []byte(doc), 0o644))
	drawChart(filepath.Join(dir, "performance.svg"), results)
}

func cells(texts ...string) string { return "| " + strings.Join(texts, " | ") + " |\n" }

func (r result) tableHead() string {
	if len(r.figures) == 1 {
		return cells("Work", "Cloister (CPU)", "Allocs") + "|---|---|---|\n"
	}
	return cells("Work", "Cloister (CPU)", "Allocs", "Best peer (CPU)", "Limit", "Ratio", "Target") + "|---|---|---|---|---|---|---|\n"
}

func (r result) cell(f figures) string {
	text := fmt.Sprintf("%s (%s)", duration(f.wall), duration(f.cpu))
	if r.latency {
		text += ", p99 " + duration(f.p99)
	}
	if r.perMB {
		text += fmt.Sprintf(", %.0f MB/s", 1e9/f.wall)
	}
	return text
}

func (r result) tableRow() string {
	ours := r.figures[0]
	row := []string{r.name, r.cell(ours), fmt.Sprintf("%.1f", ours.allocs)}
	if len(r.figures) == 1 {
		return cells(row...)
	}
	var peer string
	if len(r.peers) > 0 {
		peer = r.best().name + " " + r.cell(r.best())
	}
	var limits, ratios, targets []string
	for _, f := range r.figures[1+len(r.peers):] {
		limits = append(limits, f.name+" "+duration(f.wall))
	}
	for _, v := range r.verdicts() {
		if v.ratio > 0 {
			ratios = append(ratios, v.comparison())
		}
		targets = append(targets, v.outcome())
	}
	return cells(append(row, peer, strings.Join(limits, "; "), strings.Join(ratios, "; "), strings.Join(targets, "; "))...)
}
