package main

import (
	"fmt"
	"go/ast"
	"runtime"
	"slices"

	"github.com/brunoga/deep"
	clone "github.com/huandu/go-clone"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/cloister-go/cloister/transfer"
)

func init() { register(50, copyRows) }

// copying is a contender that copies the value that build returns. The copy is
// stored, so that the compiler can neither skip it nor keep it on the stack.
func copying[T any](name string, build func() T, copyOf func(T) T) contender {
	return contender{name, func() (func(), func()) {
		src, dst := build(), new(T)
		return func() { *dst = copyOf(src) }, func() { runtime.KeepAlive(dst) }
	}}
}

func byHand[T any](build func() T, copyOf func(T) T) []contender {
	return []contender{copying("by hand", build, copyOf)}
}

// copyRow times a copy of a value, in ops parts, beside both peers. They keep
// identity and cycles, as Cloister does, but not pointers into other objects.
func copyRow[T any](name string, ops int, build func() T, hand func(T) T, targets ...target) row {
	r := row{
		group: "Copy", name: name, ops: ops, targets: targets,
		ours: copying("Cloister", build, func(v T) T { return must(transfer.Copy(v)) }),
		peers: []contender{
			copying("deep", build, deep.MustCopy[T]),
			copying("go-clone", build, func(v T) T { return clone.Slowly(v).(T) }),
		},
	}
	if hand != nil {
		r.limits = byHand(build, hand)
	}
	return r
}

// withoutPeers is for values that the peers would get wrong, overflow their
// stacks on, or take minutes over.
func withoutPeers(r row) row {
	r.peers = nil
	return r
}

func copyRows() []row {
	megabyte := func() []byte { return slices.Repeat([]byte{1}, 1<<20) }
	rows := []row{
		copyRow("an order", 1, newOrder, (*order).clone, timesBest(4)),
		copyRow("a 4,095-node tree", 1, func() *treeNode { return newTree(4095) }, (*treeNode).clone, timesBest(8)),
		copyRow("decoded JSON", 1, newDecodedJSON, cloneJSON, timesBest(3)),
		copyRow("a pointer-free struct", 1, func() reading { return reading{ID: 1} }, func(r reading) reading { return r }, allocsAtMost(0)),
		withoutPeers(copyRow("a 1 MiB []byte", 1, megabyte, slices.Clone[[]byte], times(1/1.1, "by hand"))),
	}
	return slices.Concat(rows, copyShapeRows(), copySizeRows())
}

// copyShapeRows are further shapes, some of them from real libraries.
func copyShapeRows() []row {
	descriptor := func() *descriptorpb.FileDescriptorProto {
		return protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto)
	}
	protobuf := withoutPeers(copyRow("a protobuf file descriptor", 1, descriptor, nil, timesBest(1)))
	protobuf.peers = []contender{copying("proto.Clone", descriptor, proto.CloneOf)}

	return []row{
		copyRow("a struct with one slice", 1, func() tagged { return tagged{1, []string{made("a"), made("b")}} }, tagged.clone),
		copyRow("HTTP headers", 1, newHeader, cloneHeader),
		copyRow("a map of 1,000 structs", 1, newAccounts, cloneAccounts),
		copyRow("a cyclic graph of 1,000 nodes", 1, func() []*graphNode { return newGraph(1000) }, nil),
		copyRow[*ast.File]("a Go syntax tree", 1, newSyntaxTree, nil),
		copyRow("a 512×512 image", 1, newImage, cloneImage),
		protobuf,
		withoutPeers(copyRow("1,000 overlapping slices, per slice", 1000, newWindows, cloneWindows)),
	}
}

// copySizeRows show the cost of a node as the value grows.
func copySizeRows() (rows []row) {
	for _, size := range []struct {
		name  string
		nodes int
	}{{"10", 10}, {"1,000", 1000}, {"100,000", 100_000}, {"10 million", 10_000_000}} {
		tree := copyRow(fmt.Sprintf("a tree of %s, per node", size.name), size.nodes,
			func() *treeNode { return newTree(size.nodes) }, (*treeNode).clone)
		if size.nodes > 100_000 {
			tree = withoutPeers(tree)
		}
		rows = append(rows, tree)
	}
	const long = 1_000_000
	return append(rows, withoutPeers(copyRow("a doubly linked list of a million, per node", long,
		func() *listNode { return newList(long) }, (*listNode).clone)))
}
