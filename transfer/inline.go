package transfer

// Generic code is compiled in the caller's package, where a function of a package that
// it does not import can be inlined only if this one has inlined it too. The linker
// drops these instances.
var _ = []any{Copy[int], NewChannel[int]}
