package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/threadpool/remote"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	remote.ServeIfWorker()
	// These signals would otherwise end the process in the middle of a file.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run is the whole command, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return exitUsage
	}

	out := &report{stdout: stdout, stderr: stderr}
	switch err := makeThumbnails(ctx, opts, out); {
	case errors.Is(err, context.Canceled):
		out.problem("interrupted; run it again to do the rest")
		return exitInterrupted
	case err != nil:
		out.problem(err.Error())
		return exitFailed
	case out.failed > 0:
		return exitFailed
	}
	return exitOK
}

func makeThumbnails(ctx context.Context, opts options, out *report) error {
	if opts.in == "" {
		dir, err := os.MkdirTemp("", "thumbnails-")
		if err != nil {
			return fmt.Errorf("no room for the sample pictures: %w; give -in", err)
		}
		defer os.RemoveAll(dir) //nolint:errcheck // the system clears what is left
		if err := writeSamples(dir); err != nil {
			return err
		}
		opts.in = dir
	}
	work, err := makePlan(opts)
	if err != nil {
		return err
	}

	pool, err := newPool(ctx, opts)
	if err != nil {
		return err
	}
	defer pool.Close()

	out.start(work)
	defer out.finish(opts)

	// What the task captures goes with it, to a thread or to a process.
	width, maxPixels := opts.width, opts.maxPixels
	task := func(ctx context.Context, p picture) (thumb.Result, error) {
		return thumb.Make(ctx, thumb.Job{Src: p.src, Dst: p.dst, Width: width, MaxPixels: maxPixels})
	}

	// Stream, unlike Map, goes on after a failure. It keeps the pictures' order.
	next := 0
	for result, err := range threadpool.Stream(ctx, pool, slices.Values(work.pictures), task) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if item, ok := errors.AsType[*threadpool.ItemError](err); ok {
			err = item.Err // the report names the file instead
		}
		out.add(work.pictures[next], result, err)
		next++
	}
	return nil
}

func newPool(ctx context.Context, opts options) (*threadpool.Pool, error) {
	if opts.processes {
		return remote.Processes(ctx, opts.workers)
	}
	return threadpool.New(opts.workers)
}
