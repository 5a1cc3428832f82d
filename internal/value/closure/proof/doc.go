// Package proof checks package closure against the debugger's information.
//
// Its tests build a large program in every supported way, which takes minutes,
// so they run only when given a directory for the builds:
//
//	go test ./internal/value/closure/proof -timeout 1h -v -builds "$(mktemp -d)"
//
// They need linux/amd64, gcc and qemu-aarch64. Run them before adding a release
// of Go to those that package closure accepts.
package proof
