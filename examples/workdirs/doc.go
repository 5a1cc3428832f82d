// Workdirs shows why workers are pinned: each owns state that belongs to its thread.
//
// On Linux a thread can have a working directory of its own. Each worker's bootloader
// gives it a private one, so tasks can use code that writes to fixed relative paths,
// as many old libraries do, without treading on one another or on the main program.
// A plain goroutine could not: it moves between threads, and would leave the directory
// to whichever goroutine came next. C libraries with thread-local handles, such as
// OpenGL or COM, are held in an actor.Local in just the same way.
//
//	go run ./examples/workdirs
package main
