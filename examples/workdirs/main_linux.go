package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
)

func main() {
	reports, err := run(context.Background(), os.TempDir(), strings.Fields("each worker has a directory of its own"))
	if err != nil {
		log.Fatal("workdirs: ", err)
	}
	for _, r := range reports {
		fmt.Printf("thread %d in %s: %s\n", r.Thread, r.Dir, r.Text)
	}
}

// A workdir is a worker's directory. As a Local it is closed on the worker's thread.
type workdir string

func (d workdir) Close() error { return os.RemoveAll(string(d)) }

var home = actor.NewLocal[workdir](nil)

// moveIn is the bootloader. The thread is discarded with its worker, so the change
// never reaches other goroutines.
func moveIn(ctx context.Context, parent string) error {
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return fmt.Errorf("giving the thread its own working directory: %w", err)
	}
	dir, err := os.MkdirTemp(parent, "worker-")
	if err != nil {
		return err
	}
	if err := home.Set(ctx, workdir(dir)); err != nil {
		return err
	}
	return syscall.Chdir(dir)
}

type report struct {
	Thread    int
	Dir, Text string
}

// convert stands for a library that always works in ./scratch.txt.
func convert(_ context.Context, word string) (report, error) {
	if err := os.WriteFile("scratch.txt", []byte(word), 0o600); err != nil {
		return report{}, err
	}
	text, err := os.ReadFile("scratch.txt")
	if err != nil {
		return report{}, err
	}
	dir, err := syscall.Getwd()
	return report{syscall.Gettid(), dir, strings.ToUpper(string(text))}, err
}

func run(ctx context.Context, parent string, words []string) ([]report, error) {
	pool, err := threadpool.New(3, threadpool.WithBootloader(moveIn, parent))
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	return threadpool.Map(ctx, pool, words, convert)
}
