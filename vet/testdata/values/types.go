package main

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"sync"

	"github.com/cloister-go/cloister/transfer"
)

type (
	Line struct {
		SKU  string
		File *os.File
	}
	Order struct {
		Lines  []Line
		First  *Line
		ByName map[string]Line
		Done   chan struct{}
		Extra  any
		mu     sync.Mutex
	}
	Mirror struct{ inner struct{ v reflect.Value } }
	Events chan int
	Node   struct {
		Next *Node
		Done chan int
	}
	Box[T any] struct{ Item T }

	Registry struct{ Changes chan int }
	Session  struct{ File *os.File }
	Wrapper  struct {
		Session
		Done chan int
	}
	Clumsy    struct{}
	FileError struct{ file *os.File }

	_Ctype_int int32
)

func init() { transfer.ShareType[Registry]() }

func (*Session) TransferCopy(*Session, *transfer.Scope) error { return nil }
func (*Clumsy) TransferCopy(*transfer.Scope)                  {}
func (*FileError) Error() string                              { return "file" }
func (o *Order) detach()                                      { o.Done = nil }

// show prints the copier's verdict under the number of the calling line.
func show[T any](_ T, err error) {
	if err != nil {
		_, _, line, _ := runtime.Caller(1)
		fmt.Println(line, err)
	}
}
