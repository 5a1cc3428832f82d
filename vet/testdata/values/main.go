package main

// This program is both analysed and run, and the verdicts are compared.

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func main() {
	byType()
	byValue(os.Stdin)
	nilOrEmpty(false)
	changedFirst()
	exempt()
	unseen(make(chan struct{}))
}

func byType() {
	show(transfer.Copy(reflect.Value{}))         // want `value cannot be sent: Value \(type reflect.Value\)`
	show(transfer.Copy(Mirror{}))                // want `Mirror.inner.v \(type reflect.Value\)`
	show(transfer.Copy([2]Mirror{}))             // want `value\[0\].inner.v`
	show(transfer.Copy(Box[time.Timer]{}))       // want `Box.Item \(type time.Timer\)`
	show(transfer.Copy(threadpool.Pool{}))       // want `send the pointer instead`
	show(transfer.Copy(actor.Ref[int, int]{}))   // want `send the pointer instead`
	show(transfer.Copy(transfer.Channel[int]{})) // want `send the pointer instead`
	show(transfer.Copy(future.Future[int]{}))    // want `a future belongs`
	show(transfer.Copy(reflect.MapIter{}))       // want `private to reflect.MapIter`
	show(transfer.Copy(Clumsy{}))                // want `wrong signature`
}

func byValue(file *os.File) {
	conn, _ := net.Pipe()
	show(transfer.Copy(make(chan int)))                                   // want `use a transfer.Channel`
	show(transfer.Copy(make(Events)))                                     // want `Events \(type main.Events\)`
	show(transfer.Copy(file))                                             // want `an open file`
	show(transfer.Copy(os.Stdout))                                        // want `an open file`
	show(transfer.Copy(conn))                                             // want `a connection`
	show(transfer.Copy(context.Background()))                             // want `a context`
	show(transfer.Copy(future.Completed(1)))                              // want `a future`
	show(transfer.Copy(new(sql.DB)))                                      // want `ShareType`
	show(transfer.Copy(new(_Ctype_int)))                                  // want `C memory`
	show(transfer.Copy(unsafe.Pointer(file)))                             // want `unknown`
	show(transfer.Copy(&Mirror{}))                                        // want `Mirror.inner.v`
	show(transfer.Copy(any(Line{File: file})))                            // want `Line.File`
	show(transfer.Copy(&Order{Done: make(chan struct{})}))                // want `Order.Done`
	show(transfer.Copy(&Order{Lines: []Line{{}, {File: file}}}))          // want `Order.Lines\[1\].File`
	show(transfer.Copy(&Order{First: &Line{File: file}}))                 // want `Order.First.File`
	show(transfer.Copy(&Order{ByName: map[string]Line{"a": {"", file}}})) // want `Order.ByName\["a"\].File`
	show(transfer.Copy(&Order{Extra: file}))                              // want `Order.Extra`
	show(transfer.Copy(Wrapper{Done: make(chan int)}))                    // want `Wrapper.Done`
	show(transfer.Copy(FileError{file}))                                  // want `FileError.file`

	line := Line{SKU: "a"}
	line.File = file
	show(transfer.Copy(line)) // want `Line.File`

	node := &Node{Done: make(chan int, 1)}
	node.Next = node
	show(transfer.Copy(node)) // want `Node.Done`
	node.Done <- 1

	var lines []Line
	for range 2 {
		lines = append(lines, Line{File: file})
	}
	show(transfer.Copy(lines)) // want `value\[...\].File`
}

var noFile *os.File

func nilOrEmpty(verbose bool) {
	var done chan int
	show(transfer.Copy(done))
	show(transfer.Copy(noFile))
	show(transfer.Copy[*Mirror](nil))
	show(transfer.Copy[context.Context](nil))
	show(transfer.Copy(&Order{}))
	show(transfer.Copy(Line{File: nil}))
	show(transfer.Copy([]*os.File{}))
	show(transfer.Copy([]*os.File{nil}))
	show(transfer.Copy(make([]Mirror, 0)))
	show(transfer.Copy([]Line{{}, {File: os.Stdin}}[:1]))
	show(transfer.Copy(map[string]chan int{}))
	show(transfer.Copy([0]Mirror{}))

	var log *os.File
	if verbose {
		log = os.Stderr
	}
	show(transfer.Copy(Line{File: log}))

	var line Line
	if verbose {
		line.File = os.Stderr
	}
	show(transfer.Copy(line))
}

func changedFirst() {
	line := Line{File: os.Stdin}
	line.File = nil
	show(transfer.Copy(line))

	var later Line
	show(transfer.Copy(&later))
	later.File = os.Stdin

	order := &Order{Done: make(chan struct{})}
	order.detach()
	show(transfer.Copy(order))

	nested := &Order{First: &Line{File: os.Stdin}}
	nested.First.File = nil
	show(transfer.Copy(nested))

	lines := append([]Line(nil), Line{File: os.Stdin})
	for i := range lines {
		lines[i].File = nil
	}
	show(transfer.Copy(lines))

	pointers := []*Line{{File: os.Stdin}}
	for _, p := range pointers {
		p.File = nil
	}
	show(transfer.Copy(pointers))

	files := map[string]*os.File{"in": os.Stdin}
	delete(files, "in")
	show(transfer.Copy(files))

	captured := Line{File: os.Stdin}
	func() { captured.File = nil }()
	show(transfer.Copy(captured))
}

func exempt() {
	file := os.Stdin
	pool, _ := threadpool.New(1)
	defer pool.Close()
	channel, _ := transfer.NewChannel[int](1)
	_, state := future.New[int]()
	show(transfer.Copy(pool))
	show(transfer.Copy(channel))
	show(transfer.Copy(state))
	show(transfer.Copy(transfer.Share(file)))
	show(transfer.Copy(transfer.Share(Mirror{})))
	show(transfer.Copy(transfer.Move(&file)))
	show(transfer.Copy(Registry{make(chan int)}))
	show(transfer.Copy(&Registry{make(chan int)}))
	show(transfer.Copy(Session{os.Stdin}))
	show(transfer.Copy(&Wrapper{Session: Session{os.Stdin}}))
	show(transfer.Copy(error(&FileError{os.Stdin})))
	show(transfer.Copy(errors.New("plain")))
	show(transfer.Copy(slog.New(slog.NewTextHandler(os.Stderr, nil))))
	show(transfer.Copy(new(sync.WaitGroup)))
	show(transfer.Copy(time.Now()))
	show(transfer.Copy(time.UTC))
	show(transfer.Copy(netip.Addr{}))
	show(transfer.Copy(reflect.TypeFor[int]()))
	show(transfer.Copy(regexp.MustCompile("a+")))
	show(transfer.Copy(new(strings.Builder)))
	show(transfer.Copy(new(sync.Pool)))
	show(transfer.Copy(new(sync.Map)))
	show(transfer.Copy(new(sync.Cond)))
	show(transfer.Copy(new(atomic.Pointer[Mirror])))
	show(transfer.Copy(transfer.NewWeakMap[int, int]()))
	show(transfer.Copy[context.Context](ownContext{}))
}

type ownContext struct{ context.Context }

// What is refused here was made out of the analyzer's sight.
func unseen(done chan struct{}) {
	build := func() *Order { return &Order{Done: done} }
	show(transfer.Copy(build())) // unseen
}
