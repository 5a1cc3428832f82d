// This is the fixed half of a program. The test generates the other, which declares
// cases: functions that each make one closure.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/cloister-go/cloister/transfer"
)

// A probe describes what it has captured, after changing all it can if asked to.
type probe = func(change bool) string

type testCase struct {
	make  func(n int) probe
	fixed bool // it should cross without Use
}

type (
	flat struct {
		a int8
		b float64
		c [3]uint16
	}
	large struct{ words [40]int }
	mixed struct {
		b    bool
		p    *int
		s    string
		list []*int
	}
	ring struct {
		n    int
		next *ring
	}
)

//go:noinline
func text(n int) string { return strings.Repeat(strconv.Itoa(n), 3) }

func moment(n int) time.Time { return time.Unix(int64(n), 0).UTC() }

func newRing(n int) *ring {
	r := &ring{n: n}
	r.next = &ring{n + 1, r}
	return r
}

func adder(n int) func() int { return func() int { return n + 1 } }

func describe(values ...any) string { return fmt.Sprintln(values...) }

// generic makes its closure in generic code.
func generic[T any](v T, inner func(T, bool) string) probe {
	return func(change bool) string { return inner(v, change) }
}

var litter [][]*int

// churn reuses whatever memory the collector has freed.
func churn() {
	runtime.GC()
	litter = litter[:0]
	for n := range 2000 {
		litter = append(litter, make([]*int, n%40+1), []*int{new(-n)})
	}
}

func expect(i int, what string, got, want any) {
	if got != want {
		fmt.Printf("case %d, %s: got %v, want %v\n", i, what, got, want)
		os.Exit(1)
	}
}

func main() {
	done := make(chan struct{})
	defer close(done)
	go func() { // keeps the collector's write barrier on for much of the run
		for {
			select {
			case <-done:
				return
			default:
				runtime.GC()
			}
		}
	}()

	copies := make([]probe, len(cases))
	for i, c := range cases {
		original := c.make(i)
		_, err := transfer.Copy(original)
		expect(i, fmt.Sprint("crosses without Use (", err, ")"), err == nil, c.fixed)
		copies[i], err = transfer.Copy(transfer.Use(original))
		expect(i, "error", err, nil)
		original(true)
	}
	for range 3 { // only the copies now keep their captures alive
		churn()
		for i, c := range cases {
			twin := c.make(i)
			expect(i, "the copy", copies[i](false), twin(false))
			changed, err := transfer.Copy(copies[i])
			expect(i, "error", err, nil)
			expect(i, "a changed copy of the copy", changed(true), twin(true))
		}
	}
	fmt.Println(len(cases), "closures")
}
