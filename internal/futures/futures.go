// Package futures lets the library make a future.Future, whose one field is private.
package futures

import (
	"unsafe"

	"github.com/cloister-go/cloister/future"
	"github.com/cloister-go/cloister/internal/await"
)

// Wrap returns the Future whose field is f, which may be nil.
func Wrap[T any](f *await.Future[T]) *future.Future[T] { return (*future.Future[T])(unsafe.Pointer(f)) }

// Unwrap undoes Wrap.
func Unwrap[T any](f *future.Future[T]) *await.Future[T] {
	return (*await.Future[T])(unsafe.Pointer(f))
}

// These fail to compile if the two differ in size.
const (
	_ = unsafe.Sizeof(future.Future[int]{}) - unsafe.Sizeof(await.Future[int]{})
	_ = unsafe.Sizeof(await.Future[int]{}) - unsafe.Sizeof(future.Future[int]{})
)
