// Package transfer is how values cross between threads: as deep copies, so that
// neither side can race with the other.
//
// Pools, actors and [Channel] copy every argument, message and result by the
// rules of [Copy]. A copy has the shape of its original, unexported fields,
// cycles and pointers into other objects included, and has no mutable memory in
// common with it. What cannot be copied, such as a file or a channel, is refused
// at the sender with an [*Error] that gives the path to it.
//
// A closure crosses if nothing that it captures can change. One that captures a
// slice, a map or a pointer crosses with a copy of them once it is given to [Use].
//
// There are four ways around the copy, each of them explicit:
//
//   - [Share] and [ShareType] let both sides use one value.
//   - [Move] hands a value over, leaving the sender without it.
//   - [Trust] lets both sides use what a function captures.
//   - A TransferCopy method lets a type copy itself; see [Scope].
//
// A [weak.Pointer], or an entry of a [WeakMap], survives a transfer only if its
// target or key is strongly reachable in the same transfer.
//
// docs/transfer.md in the repository lists the rule for every kind of value.
package transfer
