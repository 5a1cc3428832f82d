package main

import (
	"flag"
	"fmt"
	"io"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
)

type options struct {
	in, out        string
	width, workers int
	maxPixels      int64
	processes      bool
	recursive      bool
}

// parseOptions reads the command line. It explains any mistake on stderr.
func parseOptions(args []string, stderr io.Writer) (options, error) {
	var opts options
	flags := flag.NewFlagSet("thumbnails", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&opts.in, "in", "", "`folder` of JPEG, PNG and WebP pictures (default: generated samples)")
	flags.StringVar(&opts.out, "out", "thumbnails", "`folder` for the thumbnails")
	flags.BoolVar(&opts.recursive, "recursive", false, "do the subfolders too, each into a folder of the same name")
	flags.IntVar(&opts.width, "width", 800, "greatest width of a thumbnail, in `pixels`")
	flags.IntVar(&opts.workers, "workers", 0, "`number` of workers (default: one for each processor)")
	flags.Int64Var(&opts.maxPixels, "max-pixels", thumb.DefaultMaxPixels, "refuse pictures with more than this `number` of pixels")
	flags.BoolVar(&opts.processes, "processes", false, "make each worker a process, so that a crash costs only its picture")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}

	// An empty folder name is most often a shell variable that was never set.
	var err error
	flags.Visit(func(f *flag.Flag) {
		if f.Value.String() == "" {
			err = fmt.Errorf("-%s is empty; name a folder", f.Name)
		}
	})
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; name the folder of pictures with -in", flags.Arg(0))
	case opts.width < 1:
		err = fmt.Errorf("-width is %d; give 1 or more", opts.width)
	case opts.workers < 0:
		err = fmt.Errorf("-workers is %d; give 1 or more, or 0 for one for each processor", opts.workers)
	case opts.maxPixels < 1:
		err = fmt.Errorf("-max-pixels is %d; give 1 or more", opts.maxPixels)
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, err)
		flags.Usage()
	}
	return opts, err
}
