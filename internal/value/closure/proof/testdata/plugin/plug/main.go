// Plug sends its own functions and its host's, and prints what becomes of them.
package main

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/cloister-go/cloister/transfer"
)

type statusError struct{ Codes []int }

func (*statusError) Error() string { return "status" }

var errSentinel = func() error { return &statusError{make([]int, os.Getpid()%2+1)} }()

func holding[T any](v T) func() T { return func() T { return v } }

func report(name string, fn func() int) {
	if copied, err := transfer.Copy(fn); err == nil {
		fmt.Println(name, "crosses:", copied())
	} else if copied, err = transfer.Copy(transfer.Use(fn)); err == nil {
		fmt.Println(name, "needs Use:", copied(), copied(), fn())
	} else {
		fmt.Println(name, err)
	}
}

// Run is called by the host.
func Run(plain, fixed, counter func() int) {
	report("the host's plain", plain)
	report("the host's fixed", fixed)
	report("the host's counter", counter)

	calls, args := 0, len(os.Args)
	report("plain", func() int { return 1 })
	report("fixed", func() int { return args })
	report("counter", func() int { calls++; return calls })
	report("generic", holding(args))
	report("once", sync.OnceValue(func() int { calls++; return calls }))

	copied, _ := transfer.Copy(errSentinel)
	fmt.Println("sentinel:", errors.Is(copied, errSentinel))
}

func main() {}
