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

// A picture is the paths of a file and of its thumbnail.
type picture struct {
	src, dst string
	folder   string // where they are, below -in and -out
}

// A plan is the work of one run.
type plan struct {
	pictures []picture // folder by folder, in order of name
	others   int       // the visible entries that are left out
	problems []error   // with subfolders
}

// A source is a folder that has pictures.
type source struct {
	path     string // below -in; "" for that itself
	pictures []string
}

// A planner is a plan in the making.
type planner struct {
	plan
	opts    options
	sources []source
	linked  []string // files named like thumbnails, which pictures are links to
}

// makePlan finds the pictures and names their thumbnails. It makes the output folders.
func makePlan(opts options) (plan, error) {
	entries, err := os.ReadDir(opts.in)
	if err != nil {
		return plan{}, fmt.Errorf("%w; give -in a folder that you can read", err)
	}
	out, err := openOutput(opts.out)
	if err != nil {
		return plan{}, fmt.Errorf("%w; give -out a folder that you can write to", err)
	}
	p := planner{opts: opts}
	// A walk may come upon the output, so it takes no thumbnail for a picture.
	p.scan("", entries, opts.recursive || out.is(opts.in))

	// Folders that some file system would take for one share their names.
	given := map[string][]string{}
	for _, s := range p.sources {
		out, err := openOutput(join(opts.out, s.path))
		if err != nil {
			p.problems = append(p.problems, err)
			continue
		}
		key := nameKey(out.path)
		names := thumbnailNames(s.pictures, slices.Concat(out.keep, out.holding(p.linked), given[key]))
		given[key] = append(given[key], names...)
		for i, name := range names {
			p.pictures = append(p.pictures, picture{
				src:    join(opts.in, filepath.Join(s.path, s.pictures[i])),
				dst:    filepath.Join(out.path, name),
				folder: s.path,
			})
		}
	}
	return p.plan, nil
}

// scan notes the pictures among the entries of a folder, and with -recursive those below it.
func (p *planner) scan(folder string, entries []fs.DirEntry, skipThumbnails bool) {
	var pictures, subfolders []string
	for _, entry := range entries {
		name := entry.Name()
		path := join(p.opts.in, filepath.Join(folder, name))
		switch {
		case strings.HasPrefix(name, "."), skipThumbnails && hasSuffix(name) && thumb.IsThumbnail(path):
		case entry.IsDir() && p.opts.recursive:
			subfolders = append(subfolders, filepath.Join(folder, name))
		case entry.IsDir(), !slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			p.others++
		default:
			pictures = append(pictures, name)
			if entry.Type()&fs.ModeSymlink != 0 {
				p.noteLink(path)
			}
		}
	}
	if len(pictures) > 0 {
		p.sources = append(p.sources, source{folder, pictures})
		// Made now, the folder is among the names that its parent's thumbnails avoid.
		_ = os.MkdirAll(join(p.opts.out, folder), 0o777) // openOutput reports a failure
	}
	for _, subfolder := range subfolders {
		entries, err := os.ReadDir(join(p.opts.in, subfolder))
		if err != nil {
			p.problems = append(p.problems, err)
		}
		p.scan(subfolder, entries, skipThumbnails)
	}
}

// noteLink protects the picture behind a link, which may be an old thumbnail.
func (p *planner) noteLink(link string) {
	if target, err := filepath.EvalSymlinks(link); err == nil && hasSuffix(target) {
		p.linked = append(p.linked, target)
	}
}

// join is filepath.Join without the cleaning, which would change the meaning of
// a ".." that follows a link.
func join(dir, name string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name
}
