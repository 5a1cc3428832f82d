package deepcopy_test

import (
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/cloister-go/cloister/internal/value/deepcopy"
)

// These are the fixed costs that every task pays. The bench module times the
// copying itself.

func BenchmarkFor(b *testing.B) {
	for b.Loop() {
		deepcopy.For[ticket]()
	}
}

func benchmarkCopy[T any](v T) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			_, _, _ = deepcopy.For[T]().Copy(v)
		}
	}
}

func BenchmarkCopy(b *testing.B) {
	b.Run("int", benchmarkCopy(1))
	b.Run("nil", benchmarkCopy[error](nil))
	b.Run("sentinel", benchmarkCopy(io.EOF))
	b.Run("wrapped", benchmarkCopy(fmt.Errorf("a: %w", fmt.Errorf("b: %w", io.EOF))))
}

func BenchmarkCheckFunc(b *testing.B) {
	plain, trusted := runtime.GC, closure(1)
	deepcopy.Trust(trusted)
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			_ = deepcopy.CheckFunc(plain)
		}
	})
	b.Run("trusted", func(b *testing.B) {
		for b.Loop() {
			_ = deepcopy.CheckFunc(trusted)
		}
	})
}

func BenchmarkTrust(b *testing.B) {
	for b.Loop() {
		deepcopy.Trust(closure(1))
	}
}
