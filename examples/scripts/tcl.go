package main

/*
#cgo pkg-config: tcl
#include "commands.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"unsafe"
)

var errScript = errors.New("the script failed")

func init() { C.Tcl_FindExecutable(nil) }

// An interp is a safe Tcl interpreter: one with no files, sockets or programs. All but interrupt
// must be called on the thread that made it.
type interp struct {
	tcl    *C.Tcl_Interp
	handle cgo.Handle
	count  func(name string) (string, error) // of the script that is running
}

func newInterp(faulty bool) *interp {
	in := new(interp)
	in.handle = cgo.NewHandle(in)
	in.tcl = C.newInterp(C.uintptr_t(in.handle), C.bool(faulty))
	return in
}

// eval runs a script, whose count command calls count.
func (in *interp) eval(script string, count func(name string) (string, error)) (string, error) {
	in.count = count
	text := C.CString(script)
	defer C.free(unsafe.Pointer(text))
	status := C.Tcl_EvalEx(in.tcl, text, -1, C.TCL_EVAL_GLOBAL)
	result := C.GoString(C.Tcl_GetStringResult(in.tcl))
	if in.count = nil; status != C.TCL_OK {
		return "", fmt.Errorf("%w: %s", errScript, result)
	}
	return result, nil
}

// interrupt ends the running script in a way that it cannot catch. Any thread may call it.
func (in *interp) interrupt() { C.Tcl_CancelEval(in.tcl, nil, nil, C.TCL_CANCEL_UNWIND) }

func (in *interp) close() {
	C.Tcl_DeleteInterp(in.tcl)
	in.handle.Delete()
}

// finalizeThread frees what Tcl keeps for the calling thread.
func finalizeThread() { C.Tcl_FinalizeThread() }

// goCount sets *result to a string that the caller frees.
//
//export goCount
func goCount(handle C.uintptr_t, name *C.char, result **C.char) C.int {
	in := cgo.Handle(handle).Value().(*interp)
	if in.count == nil { // a trace that fires as the interpreter is deleted
		*result = C.CString("no script is running")
		return C.TCL_ERROR
	}
	answer, err := in.count(C.GoString(name))
	if err != nil {
		*result = C.CString(err.Error())
		return C.TCL_ERROR
	}
	*result = C.CString(answer)
	return C.TCL_OK
}
