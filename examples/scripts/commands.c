#include "_cgo_export.h"

static int count(ClientData handle, Tcl_Interp *interp, int argc, Tcl_Obj *const argv[]) {
	if (argc != 2) {
		Tcl_WrongNumArgs(interp, 1, argv, "name");
		return TCL_ERROR;
	}
	char *result;
	int status = goCount((uintptr_t)handle, Tcl_GetString(argv[1]), &result);
	Tcl_SetObjResult(interp, Tcl_NewStringObj(result, -1));
	free(result);
	return status;
}

static int crash(ClientData null, Tcl_Interp *interp, int argc, Tcl_Obj *const argv[]) {
	return *(volatile int *)null;
}

Tcl_Interp *newInterp(uintptr_t handle, bool faulty) {
	Tcl_Interp *interp = Tcl_CreateInterp();
	Tcl_MakeSafe(interp);
	Tcl_CreateObjCommand(interp, "count", count, (ClientData)handle, NULL);
	if (faulty) {
		Tcl_CreateObjCommand(interp, "crash", crash, NULL, NULL);
	}
	return interp;
}
