#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <tcl.h>

// newInterp returns a safe interpreter with the command count, which passes handle to Go, and
// if faulty the command crash.
Tcl_Interp *newInterp(uintptr_t handle, bool faulty);
