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

	work         plan
	made, failed int
	bytes        int64
}

func (r *report) start(work plan) {
	r.work, r.failed = work, len(work.problems)
	for _, err := range work.problems {
		r.problem("a subfolder is left out: " + err.Error())
	}
	for _, p := range work.pictures {
		r.column = max(r.column, min(uniseg.StringWidth(p.shown(p.src)), maxColumn))
	}
	file, ok := r.stderr.(*os.File)
	r.bar = progressbar.NewOptions(len(work.pictures),
		progressbar.OptionSetVisibility(len(work.pictures) > 0 && ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(r.stderr),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
	)
}

// shown returns p's src or dst as it is printed: below -in or -out.
func (p picture) shown(path string) string {
	return printable(filepath.Join(p.folder, filepath.Base(path)))
}

// add prints the outcome of one picture above the bar.
func (r *report) add(p picture, result thumb.Result, err error) {
	_ = r.bar.Clear()
	name := p.shown(p.src)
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
		r.printf("%s%s → %s  (%dx%d, %s)\n", name, padding, p.shown(p.dst), result.Width, result.Height, kilobytes(result.Bytes))
	}
	_ = r.bar.Add(1)
}

// finish removes the bar and prints the totals.
func (r *report) finish(opts options) {
	_ = r.bar.Clear()
	if len(r.work.pictures) == 0 {
		r.printf("No JPEG, PNG or WebP files to process.\n")
	} else {
		r.printf("\nProcessed %d of %d files, %s in total, into %s\n", r.made, len(r.work.pictures), kilobytes(r.bytes), printable(opts.out))
	}
	if r.failed > 0 {
		r.printf("Failed: %d\n", r.failed)
	}
	if others := r.work.others; others > 0 && opts.recursive {
		r.printf("Other files left out: %d\n", others)
	} else if others > 0 {
		r.printf("Subfolders and other files left out: %d\n", others)
	}
}

func (r *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.stdout, format, args...) }

func (r *report) problem(text string) { _, _ = fmt.Fprintln(r.stderr, "thumbnails:", printable(text)) }

func kilobytes(n int64) string { return fmt.Sprintf("%.1f KB", float64(n)/1024) }

// printable quotes text if it is not safe to print as it is.
func printable(text string) string {
	if strings.ContainsFunc(text, isAwkward) {
		return strconv.Quote(text)
	}
	return text
}
