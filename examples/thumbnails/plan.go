package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
)

var extensions = []string{".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}

// plan returns a job for each picture, in order of name, and the number of
// visible entries that are not pictures. It makes the output folder.
func plan(opts options) (jobs []thumb.Job, others int, err error) {
	entries, err := os.ReadDir(opts.in)
	if err != nil {
		return nil, 0, fmt.Errorf("%w; give -in a folder that you can read", err)
	}
	out, err := openOutput(opts.out)
	if err != nil {
		return nil, 0, fmt.Errorf("%w; give -out a folder that you can write to", err)
	}

	var pictures []string
	inPlace := out.is(opts.in)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."), inPlace && out.thumbnails[name]:
		case entry.IsDir(), !slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			others++
		default:
			pictures = append(pictures, name)
			if entry.Type()&fs.ModeSymlink != 0 {
				out.keepTarget(join(opts.in, name))
			}
		}
	}
	for i, name := range thumbnailNames(pictures, out.keep) {
		jobs = append(jobs, thumb.Job{
			Src:       join(opts.in, pictures[i]),
			Dst:       filepath.Join(out.path, name),
			Width:     opts.width,
			MaxPixels: opts.maxPixels,
		})
	}
	return jobs, others, nil
}

// join is filepath.Join without the cleaning, which would change the meaning of
// a ".." that follows a link.
func join(dir, name string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name
}

// An output is the folder for the thumbnails, as it was before the run.
type output struct {
	path       string // free of links
	info       fs.FileInfo
	thumbnails map[string]bool // from earlier runs
	keep       []string        // names that must not be written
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
	out := &output{path: dir, info: info, thumbnails: map[string]bool{}}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case !strings.HasSuffix(nameKey(name), suffix):
		case thumb.IsThumbnail(filepath.Join(dir, name)):
			out.thumbnails[name] = true
		default:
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

// keepTarget protects the picture behind a link, which may be an old thumbnail.
func (o *output) keepTarget(link string) {
	if target, err := filepath.EvalSymlinks(link); err == nil && o.is(filepath.Dir(target)) {
		o.keep = append(o.keep, filepath.Base(target))
	}
}
