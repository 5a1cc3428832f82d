package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
)

// maxColumn keeps one long name from widening every line.
const maxColumn = 40

// A report prints the progress of a run. The thumbnails matter more than the
// words about them, so it ignores errors in printing.
type report struct {
	stdout, stderr io.Writer
	bar            *progressbar.ProgressBar
	column         int // width of the names, in terminal cells

	total, made, failed int
	bytes               int64
}

func (r *report) start(jobs []thumb.Job) {
	r.total = len(jobs)
	for _, job := range jobs {
		r.column = max(r.column, min(uniseg.StringWidth(baseName(job.Src)), maxColumn))
	}
	file, ok := r.stderr.(*os.File)
	r.bar = progressbar.NewOptions(len(jobs),
		progressbar.OptionSetVisibility(len(jobs) > 0 && ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(r.stderr),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
	)
}

// add prints the outcome of one job above the bar.
func (r *report) add(job thumb.Job, result thumb.Result, err error) {
	_ = r.bar.Clear()
	name := baseName(job.Src)
	if errors.Is(err, thumb.ErrTooLarge) {
		err = fmt.Errorf("%w; raise it with -max-pixels", err)
	}
	if err != nil {
		r.failed++
		r.problem(name + ": " + printable(err.Error()))
	} else {
		r.made++
		r.bytes += result.Bytes
		padding := strings.Repeat(" ", max(0, r.column-uniseg.StringWidth(name)))
		r.printf("%s%s → %s  (%dx%d, %s)\n", name, padding, baseName(job.Dst), result.Width, result.Height, kilobytes(result.Bytes))
	}
	_ = r.bar.Add(1)
}

// finish removes the bar and prints the totals.
func (r *report) finish(dir string, others int) {
	_ = r.bar.Clear()
	if r.total == 0 {
		r.printf("No JPEG, PNG or WebP files to process.\n")
	} else {
		r.printf("\nProcessed %d of %d files, %s in total, into %s\n", r.made, r.total, kilobytes(r.bytes), printable(dir))
	}
	if r.failed > 0 {
		r.printf("Failed: %d\n", r.failed)
	}
	if others > 0 {
		r.printf("Subfolders and other files left out: %d\n", others)
	}
}

func (r *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.stdout, format, args...) }

func (r *report) problem(text string) { _, _ = fmt.Fprintln(r.stderr, "thumbnails:", printable(text)) }

func kilobytes(n int64) string { return fmt.Sprintf("%.1f KB", float64(n)/1024) }

func baseName(path string) string { return printable(filepath.Base(path)) }

// printable quotes text if it is not safe to print as it is.
func printable(text string) string {
	if strings.ContainsFunc(text, isAwkward) {
		return strconv.Quote(text)
	}
	return text
}
