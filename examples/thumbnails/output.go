package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
)

// An output is a folder for thumbnails, as it was before any was written.
type output struct {
	path string // free of links
	info fs.FileInfo
	keep []string // names that must not be written
}

func openOutput(dir string) (*output, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	out := &output{path: dir, info: info}
	for _, entry := range entries {
		if name := entry.Name(); hasSuffix(name) && !thumb.IsThumbnail(filepath.Join(dir, name)) {
			out.keep = append(out.keep, name)
		}
	}
	return out, nil
}

// is reports whether dir is this folder, by whatever path.
func (o *output) is(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && os.SameFile(info, o.info)
}

// holding returns the names of those files that are in this folder.
func (o *output) holding(files []string) (names []string) {
	for _, file := range files {
		if o.is(filepath.Dir(file)) {
			names = append(names, filepath.Base(file))
		}
	}
	return names
}
