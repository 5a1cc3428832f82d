// Package transfer is how values cross between threads: as deep copies, so that
// neither side can race with the other.
//
// Pools, actors and [Channel] copy every argument, message and result by the
// rules of [Copy]. A copy has the shape of its original, unexported fields,
// cycles and pointers into other objects included, and has no mutable memory in
// common with it. What cannot be copied, such as a file or a function that
// captures variables, is refused at the sender with an [*Error] that gives the
// path to it.
//
// There are four ways around the copy, each of them explicit:
//
//   - [Share] and [ShareType] let both sides use one value.
//   - [Move] hands a value over, leaving the sender without it.
//   - [Trust] vouches for a function that captures variables.
//   - A TransferCopy method lets a type copy itself; see [Scope].
//
// A [weak.Pointer], or an entry of a [WeakMap], survives a transfer only if its
// target or key is strongly reachable in the same transfer.
//
// docs/transfer.md in the repository lists the rule for every kind of value.
package transfer
