// This program is both analysed and run, and the verdicts are compared.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloister-go/cloister/transfer"
)

type (
	point   struct{ x, y int }
	options struct {
		name string
		tags []string
		hook func()
	}
	wrapper   struct{ *point }
	stateless struct{}
)

func (*stateless) run() {}

func (p point) show()  { println(p.x) }
func (p *point) move() { p.x++ }

// show prints the copier's verdict under the number of the calling line.
func show[T any](_ T, err error) {
	if err != nil {
		_, _, line, _ := runtime.Caller(1)
		fmt.Println(line, err)
	}
}

func main() {
	n := len(os.Args)
	fixed(context.Background(), n, os.Args[0])
	mutable(n, os.Args)
	variables(n)
	loops(n)
	methods(n)
	marked(os.Args)
	uncopyable(os.Stdin, make(chan int))
	generic(n, os.Args)
}

const debug = false

func fixed(ctx context.Context, n int, s string) {
	p, now, shared, log := point{n, n}, time.Now(), transfer.Share(os.Stdin), slog.Default()
	channel, _ := transfer.NewChannel[int](1)
	helper := func() { println(n) }
	plain := options{name: s}
	var boxed any = p
	var none []int
	var wg sync.WaitGroup
	var count atomic.Int64
	mu, err := new(sync.Mutex), errors.New(s)
	show(transfer.Copy(main))
	show(transfer.Copy(func() { println(n, s, p.x, now.Unix()) }))
	show(transfer.Copy(func() { log.InfoContext(ctx, shared.Value().Name(), channel.Len(), err) }))
	show(transfer.Copy(func() { helper() }))
	show(transfer.Copy(func() { fmt.Println(plain, boxed, none) }))
	show(transfer.Copy(func() { mu.Lock(); count.Add(1); wg.Done() }))

	args := os.Args
	show(transfer.Copy(func() {
		if debug {
			println(args)
		}
	}))
}

func mutable(n int, args []string) {
	counts, p := map[string]int{}, &point{}
	tagged := options{tags: args}
	helper := func() { println(args) }
	var boxed any = p
	show(transfer.Copy(func() { println(args[n]) }))              // want `captures args \(type \[\]string\), which`
	show(transfer.Copy(func() { counts[""] = p.x }))              // want `captures counts \(type map\[string\]int\), p \(type \*main.point\)`
	show(transfer.Copy(func() { println(tagged.name) }))          // want `captures tagged \(type main.options\)`
	show(transfer.Copy(func() { helper() }))                      // want `captures helper `
	show(transfer.Copy(func() { println(boxed) }))                // want `captures boxed `
	show(transfer.Copy(&options{hook: func() { println(args) }})) // want `the function at options.hook captures args `
}

func variables(n int) (result int) {
	before := n
	if n > 0 {
		before = 2 * n
	}
	show(transfer.Copy(func() { println(before) }))

	after, inside := n, n
	show(transfer.Copy(func() { println(after) })) // want `captures after \(it is assigned again\)`
	after++
	show(transfer.Copy(func() { inside++ })) // want `captures inside \(it is assigned again\)`

	between := n
	show(transfer.Copy(func() { println(between) })) // want `captures between `
	between = 3
	show(transfer.Copy(func() { println(between) })) // want `captures between `

	field, receiver, scanned, sliced, embeds := point{n, n}, point{n, n}, n, [2]int{n}, wrapper{}
	receiver.move()
	fmt.Sscan("1", &scanned)
	fmt.Fprint(io.Discard, sliced[:])
	show(transfer.Copy(func() { println(field.x) }))    // want `captures field \(it is assigned again\)`
	show(transfer.Copy(func() { println(receiver.x) })) // want `captures receiver \(it has its address taken\)`
	show(transfer.Copy(func() { println(scanned) }))    // want `captures scanned \(it has its address taken\)`
	show(transfer.Copy(func() { println(sliced[0]) }))  // want `captures sliced \(it has its address taken\)`
	show(transfer.Copy(func() { embeds.move() }))
	field.y = 1

	small, large := [16]int64{int64(n)}, [17]int64{int64(n)}
	show(transfer.Copy(func() { println(small[0]) }))
	show(transfer.Copy(func() { println(large[0]) })) // want `captures large \(it is larger than 128 bytes\)`
	show(transfer.Copy(func() { println(result) }))   // want `captures result \(it is a named result\)`
	return 1
}

func loops(n int) {
	total := n
	for i := 0; i < n; i++ {
		total += i
		show(transfer.Copy(func() { println(i) }))
		show(transfer.Copy(func() { println(total) })) // want `captures total \(it is assigned again\)`
	}
	for i, arg := range os.Args {
		show(transfer.Copy(func() { println(i, arg, n) }))
	}
	for arg := range slices.Values(os.Args) {
		show(transfer.Copy(func() { println(arg, n) }))
	}
	for arg := range slices.Values(os.Args) {
		own := arg
		for range n {
			show(transfer.Copy(func() { println(arg, own) }))
		}
	}
	for i := range n {
		for j := range n {
			show(transfer.Copy(func() { println(i, j) })) // want `captures i \(it is the variable of an outer loop\), which`
		}
	}
	for i := 0; i < n; i++ {
		for range n {
			show(transfer.Copy(func() { println(i) })) // want `captures i \(it is the variable of an outer loop\)`
		}
	}
}

func methods(n int) {
	value, pointer, variable := point{n, n}, &point{}, point{}
	show(transfer.Copy((*point).move))
	show(transfer.Copy(value.show))
	show(transfer.Copy(new(stateless).run))
	show(transfer.Copy(pointer.show))
	show(transfer.Copy(pointer.move))  // want `captures pointer \(type \*main.point\).* it writes pointer`
	show(transfer.Copy(variable.move)) // want `captures variable `
}

func marked(args []string) {
	helper := func() { println(args) }
	show(transfer.Copy(transfer.Use(func() { println(args) })))
	show(transfer.Copy(transfer.Use(func() { helper() })))
	show(transfer.Copy(transfer.Use((&point{}).move)))
	show(transfer.Copy(transfer.Trust(func() { println(args) })))
	show(transfer.Copy(&options{hook: transfer.Use(func() { println(args) })}))

	used := transfer.Use(func() { println(args) })
	show(transfer.Copy(func() { used() }))

	trusted := func() { println(args) }
	transfer.Trust(trusted)
	show(transfer.Copy(trusted))

	hooked := &options{hook: func() { println(args) }}
	transfer.Trust(hooked.hook)
	show(transfer.Copy(hooked))
}

func uncopyable(file *os.File, done chan int) {
	show(transfer.Copy(func() { close(done) }))                // want `captures done, which cannot be copied \(type chan int\): .*transfer.Channel`
	show(transfer.Copy(transfer.Use(func() { file.Close() }))) // want `captures file, which cannot be copied \(type \*os.File\)`
	show(transfer.Copy(transfer.Trust(func() { close(done) })))
}

func identity[T any](v T) T { return v }

func generic[T, E any](v T, list []E) {
	show(transfer.Copy(func() { fmt.Println(*new(T)) }))
	show(transfer.Copy(identity[T]))
	show(transfer.Copy(func() { fmt.Println(v) }))
	show(transfer.Copy(func() { fmt.Println(list) })) // want `captures list \(type \[\]E\)`
}
