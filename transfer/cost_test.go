package transfer_test

import (
	"errors"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

type documentError struct{ Document []*int }

func (*documentError) Error() string { return "bad document" }

// Each value has n parts that all refer to one thing of size n.
func TestWhatManyPartsShareIsPaidForOnce(t *testing.T) {
	const n = 1000
	var document [n]*int
	for i := range document {
		document[i] = new(i)
	}
	var boxes []any
	var closures []func() error
	box, chain, errs := any(document), io.EOF, []error{live(nil)}
	for range n {
		chain = valueError{chain}
		captured := chain
		boxes, closures = append(boxes, box), append(closures, func() error { return captured })
		errs = append(errs, &documentError{document[:]})
	}

	for name, v := range map[string]any{"a box": boxes, "a captured error": closures, "errors beside a stand-in": errors.Join(errs...)} {
		var before, after runtime.MemStats
		mustCopy(t, v) // compiles the plans
		runtime.ReadMemStats(&before)
		mustCopy(t, v)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(n*2000), name)
	}
}
