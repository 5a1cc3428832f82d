package process

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// An origin is what a pool's workers start from.
type origin struct {
	path, dir string
	stdout    *os.File
}

func (o *origin) open() (err error) {
	o.stdout = os.Stdout
	if o.path, err = os.Executable(); err == nil {
		o.dir, err = os.Getwd()
	}
	return err
}

func (*origin) close() {}

// prepare has cmd inherit files, and returns the workerMark that lists their handles. In a
// process group of its own, a worker and the programs that its tasks run ignore Ctrl-C.
func (o *origin) prepare(cmd *exec.Cmd, files []*os.File) (mark string, err error) {
	cmd.Path, cmd.Dir, cmd.Stdout = o.path, o.dir, o.stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	var handles []string
	for _, f := range files {
		if err := setInheritable(f.Fd(), windows.HANDLE_FLAG_INHERIT); err != nil {
			return "", err
		}
		cmd.SysProcAttr.AdditionalInheritedHandles = append(cmd.SysProcAttr.AdditionalInheritedHandles, syscall.Handle(f.Fd()))
		handles = append(handles, strconv.FormatUint(uint64(f.Fd()), 10))
	}
	return strings.Join(handles, ","), nil
}

func setInheritable(handle uintptr, flag uint32) error {
	return os.NewSyscallError("SetHandleInformation", windows.SetHandleInformation(windows.Handle(handle), windows.HANDLE_FLAG_INHERIT, flag))
}

// inherit returns the files that prepare passed on.
func inherit(mark string) (files []*os.File, err error) {
	handles := strings.Split(mark, ",")
	if len(handles) != inheritedFiles {
		return nil, errors.New("it lists no handles")
	}
	for _, text := range handles {
		handle, err := strconv.ParseUint(text, 10, 64)
		if err == nil {
			err = setInheritable(uintptr(handle), 0)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, os.NewFile(uintptr(handle), "cloister-"+text))
	}
	return files, nil
}

// settle leaves Ctrl-Break, and the console's closing, to the parent.
func settle(*atomic.Uint64) { signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM) }

// scratchFile returns a private file that stays in memory if it can, and is deleted with
// its last handle or mapping.
func scratchFile() (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL | windows.O_FILE_FLAG_DELETE_ON_CLOSE
	return os.OpenFile(filepath.Join(os.TempDir(), "cloister"+rand.Text()), flags, 0o600)
}

// A family is a worker and the programs that it starts: a job object, which kills them when
// its handle is closed, as it is when the parent dies.
type family struct{ job windows.Handle }

func (f *family) start(cmd *exec.Cmd) (err error) {
	if f.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return os.NewSyscallError("CreateJobObject", err)
	}
	if err = f.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, windows.CloseHandle(f.job))
	}
	// Where this is refused, a worker that is not frozen still ends by itself.
	_ = cmd.Process.WithHandle(func(h uintptr) { _ = windows.AssignProcessToJobObject(f.job, windows.Handle(h)) })
	return nil
}

func (f *family) limit(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err := windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return os.NewSyscallError("SetInformationJobObject", err)
}

// end is called when the worker has exited. It kills the rest of the family if asked to.
func (f *family) end(_ *os.Process, kill bool) {
	if !kill {
		_ = f.limit(0) // at worst they end too
	}
	_ = windows.CloseHandle(f.job)
}

// endOwnFamily has nothing to do, since the job does it.
func endOwnFamily() {}
