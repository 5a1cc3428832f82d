package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// These lines mark what is made here: the end of docs/performance.md, and a table in the README.
const (
	resultsStart = "<!-- The bench command writes everything below. -->\n"
	tableStart   = "<!-- The bench command writes this table. -->\n"
	tableEnd     = "<!-- End of the table. -->\n"
)

// A page is a file, as the text that stays before and after the part that is made here.
type page struct{ path, before, after string }

type pages struct{ performance, readme page }

func readPages(repository string) (p pages, err error) {
	if p.performance, err = readPage(filepath.Join(repository, "docs", "performance.md"), resultsStart, ""); err == nil {
		p.readme, err = readPage(filepath.Join(repository, "README.md"), tableStart, tableEnd)
	}
	return p, err
}

// readPage cuts out what is between the lines start and end. With no end, it cuts out the rest.
func readPage(path, start, end string) (page, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return page{}, err
	}
	before, rest, found := strings.Cut(string(text), start)
	_, after, ended := strings.Cut(rest, end)
	if !found || !ended {
		return page{}, fmt.Errorf("%s lacks the lines that mark its figures:\n%s%s", path, start, end)
	}
	p := page{path: path, before: before + start}
	if end != "" {
		p.after = end + after
	}
	return p, nil
}

func (p page) write(text string) error {
	return os.WriteFile(p.path, []byte(p.before+"\n"+text+p.after), 0o644)
}

func (rep report) publish(repository string) error {
	p, err := readPages(repository)
	if err != nil {
		return err
	}
	return errors.Join(
		p.performance.write(rep.tables()),
		p.readme.write(rep.overview()+"\n"),
		drawChart(filepath.Join(repository, "docs", "performance.svg"), rep.results),
	)
}

func cells(texts ...string) string { return "| " + strings.Join(texts, " | ") + " |\n" }

func tableHead(titles ...string) string {
	return cells(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

// overview has a line for each group, with its worst row beside its best.
func (rep report) overview() string {
	text := tableHead("Work", "Mean", "Best row", "Worst row")
	for _, s := range rep.sections() {
		if mean, ok := s.mean(); ok {
			ranked := s.ranking()
			best, worst := ranked[len(ranked)-1], ranked[0]
			text += cells(s.name(), mean.measured, best.measured+": "+best.name, worst.measured+": "+worst.name)
		}
	}
	return text
}

func (rep report) tables() string {
	text := fmt.Sprintf("## Results\n\n%s, %d cores, %s, %s/%s; medians of %d samples of %v.\n",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds, *sampleTime)
	text += fmt.Sprintf("Targets missed: %d. [A chart](performance.svg) shows each speed beside its target.\n", len(rep.misses()))
	for _, s := range rep.sections() {
		text += "\n### " + s.name() + "\n\n" + s.table()
	}
	text += "\n### " + alwaysGroup + "\n\n" + tableHead("Property", "Measured", "Target")
	for _, f := range rep.findings {
		text += cells(f.name, f.measured, f.outcome())
	}
	return text
}

func (s section) table() string {
	titles := []string{"Work", "Cloister (CPU)", "Allocs", "Best peer (CPU)", "Others", "Measured", "Target"}
	if !slices.ContainsFunc(s, func(r result) bool { return len(r.verdicts()) > 0 }) {
		titles = titles[:3]
	}
	text := tableHead(titles...)
	for _, r := range s {
		text += cells(r.columns()[:len(titles)]...)
	}
	if mean, ok := s.mean(); ok {
		text += cells("Geometric mean, against the best peers", "", "", "", "", mean.measured, mean.outcome())
	}
	return text
}

func (r result) cell(f figures) string {
	return fmt.Sprintf("%s (%s)%s", duration(f.wall), duration(f.cpu), r.extras(f))
}

func (r result) columns() []string {
	var peer string
	if len(r.peers) > 0 {
		peer = r.best().name + " " + r.cell(r.best())
	}
	var limits, measured, targets []string
	for _, f := range r.figures[1+len(r.peers):] {
		limits = append(limits, f.name+" "+duration(f.wall))
	}
	for _, v := range r.verdicts() {
		measured, targets = append(measured, v.measured), append(targets, v.outcome())
	}
	ours := r.figures[0]
	return []string{
		r.name, r.cell(ours), fmt.Sprintf("%.1f", ours.allocs), peer,
		strings.Join(limits, "; "), strings.Join(measured, "; "), strings.Join(targets, "; "),
	}
}
