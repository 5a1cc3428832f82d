//go:build !linux

package remote

import (
	"os"
	"os/exec"
)

func selfCommand() (*exec.Cmd, error) {
	path, err := os.Executable()
	return &exec.Cmd{Path: path}, err
}

// scratchFile returns a private temporary file, and what to call once it is closed.
func scratchFile() (f *os.File, remove func(), err error) {
	if f, err = os.CreateTemp("", "cloister-journal"); err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.Remove(f.Name()) }
	remove() // Windows refuses while it is open
	return f, remove, nil
}
