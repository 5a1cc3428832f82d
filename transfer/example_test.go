package transfer_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/cloister-go/cloister/transfer"
)

type Config struct{ Name string }

// An object that a value reaches twice is one object in the copy.
func ExampleCopy_identity() {
	config := &Config{Name: "prod"}
	out, err := transfer.Copy([]*Config{config, config})
	if err != nil {
		panic(err)
	}
	out[0].Name = "staging"
	fmt.Println("same object:", out[0] == out[1])
	fmt.Println("copy:", out[1].Name)
	fmt.Println("original:", config.Name)
	// Output:
	// same object: true
	// copy: staging
	// original: prod
}

// A weak pointer follows its target if the target travels too.
func ExampleCopy_weakReference() {
	type message struct {
		Ref    weak.Pointer[Config]
		Config *Config
	}
	config := &Config{Name: "prod"}

	together, _ := transfer.Copy(message{weak.Make(config), config})
	fmt.Println("follows the copy:", together.Ref.Value() == together.Config)

	alone, _ := transfer.Copy(weak.Make(config))
	fmt.Println("dead when alone:", alone.Value() == nil)
	runtime.KeepAlive(config)
	// Output:
	// follows the copy: true
	// dead when alone: true
}

// A weak map keeps the entries whose keys travel with it.
func ExampleWeakMap() {
	type message struct {
		Notes *transfer.WeakMap[Config, string]
		Key   *Config
	}
	alpha, ghost := &Config{Name: "alpha"}, &Config{Name: "ghost"}
	notes := transfer.NewWeakMap[Config, string]()
	notes.Set(alpha, "travels")
	notes.Set(ghost, "stays behind")

	out, _ := transfer.Copy(message{notes, alpha})
	fmt.Println(out.Notes.Len())
	fmt.Println(out.Notes.Get(out.Key))
	runtime.KeepAlive(ghost)
	// Output:
	// 1
	// travels true
}

func ExampleError() {
	type Line struct{ Log *os.File }
	type Order struct{ Lines []Line }

	_, err := transfer.Copy(Order{Lines: []Line{{}, {Log: os.Stderr}}})
	if refusal, ok := errors.AsType[*transfer.Error](err); ok {
		fmt.Println(refusal.Path, refusal.Type)
		fmt.Println(refusal.Fix)
	}
	// Output:
	// Order.Lines[1].Log *os.File
	// send its name and open it on the other side, or hand it over with transfer.Move
}

func ExampleShare() {
	config := &Config{Name: "prod"}
	out, _ := transfer.Copy(transfer.Share(config))
	fmt.Println(out.Value() == config)
	// Output: true
}

func ExampleMove() {
	pixels := make([]byte, 1<<20)
	out, _ := transfer.Copy(transfer.Move(&pixels))

	taken, err := out.Take()
	fmt.Println(len(pixels), len(taken), err)
	_, err = out.Take()
	fmt.Println(errors.Is(err, transfer.ErrTaken))
	// Output:
	// 0 1048576 <nil>
	// true
}

func ExampleUse() {
	seen := map[string]int{"ada": 1}
	visit := func(name string) int { seen[name]++; return seen[name] }

	out, _ := transfer.Copy(transfer.Use(visit))
	fmt.Println("in the copy:", out("ada"))
	fmt.Println("here:", seen["ada"])
	// Output:
	// in the copy: 2
	// here: 1
}

func ExampleTrust() {
	names := []string{"ada", "grace"}
	known := func(name string) bool { return slices.Contains(names, name) }

	_, err := transfer.Copy(known)
	fmt.Println("refused:", err != nil)

	out, _ := transfer.Copy(transfer.Trust(known))
	fmt.Println("trusted:", out("ada"))
	// Output:
	// refused: true
	// trusted: true
}

// A Registry may be in use while it is sent, and has a channel of its own.
type Registry struct {
	mu      sync.Mutex
	configs []*Config
	changed chan struct{}
}

func (r *Registry) TransferCopy(dst *Registry, s *transfer.Scope) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dst.changed = make(chan struct{}, 1)
	dst.configs, err = transfer.CopyIn(s, r.configs)
	return err
}

func ExampleScope() {
	type message struct {
		Registry *Registry
		Current  *Config
	}
	config := &Config{Name: "prod"}
	registry := &Registry{configs: []*Config{config}, changed: make(chan struct{}, 1)}

	out, err := transfer.Copy(message{registry, config})
	fmt.Println(out.Registry.configs[0] == out.Current, out.Current == config, err)
	// Output: true false <nil>
}
