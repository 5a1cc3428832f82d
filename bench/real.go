package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
	"github.com/cloister-go/cloister/transfer"
)

func init() { register(35, inBothPlacements(realRows)) }

const sourceFiles = 24

// sources are the first files of package net/http.
var sources = sync.OnceValue(func() (files [][]byte) {
	for _, path := range must(filepath.Glob(filepath.Join(build.Default.GOROOT, "src/net/http/*.go")))[:sourceFiles] {
		files = append(files, must(os.ReadFile(path)))
	}
	return files
})

func compress(_ context.Context, data []byte) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	err := w.Close()
	return out.Bytes(), err
}

func parse(_ context.Context, src []byte) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), "", src, parser.ParseComments|parser.SkipObjectResolution)
}

func parseAndMove(ctx context.Context, src []byte) (transfer.Moved[*ast.File], error) {
	file, err := parse(ctx, src)
	return transfer.Move(&file), err
}

func listFunctions(ctx context.Context, src []byte) (names []string, _ error) {
	for _, decl := range must(parse(ctx, src)).Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			names = append(names, fn.Name.Name)
		}
	}
	return names, nil
}

// scratch is a folder for the run's files, made on first use. main removes it.
var scratch string

const pictures = 4

var pictureJobs = sync.OnceValue(func() (jobs []thumb.Job) {
	scratch = must(os.MkdirTemp("", "cloister-bench"))
	r, picture := rand.New(rand.NewPCG(1, 2)), image.NewYCbCr(image.Rect(0, 0, 1600, 1200), image.YCbCrSubsampleRatio420)
	for n := range pictures {
		for i := range picture.Y {
			picture.Y[i] = byte(i%1600/8 + i/1600/(n+4) + r.IntN(12))
		}
		var file bytes.Buffer
		check(jpeg.Encode(&file, picture, nil))
		path := filepath.Join(scratch, fmt.Sprint(n, ".jpg"))
		check(os.WriteFile(path, file.Bytes(), 0o600))
		jobs = append(jobs, thumb.Job{Src: path, Dst: path + ".thumb", Width: 400})
	}
	return jobs
})

// realRow sets Map, which is what such a job would use, against the pools. Unpinned,
// it has a target only if the results are small or moved.
func realRow[A, R any](where placement, name string, n int, once func() []A, fn func(context.Context, A) (R, error), small bool) row {
	n = sized(n)
	items := func() []A { return slices.Repeat(once(), n/len(once())+1)[:n] }
	r := job[A, R]{fn: fn, args: items}.row(where, "real work", name, n)
	r.ours = mapping(where, items, fn)
	if r.targets = where.usualTargets(time.Millisecond); !small && where == unpinned {
		r.targets = nil
	}
	return r
}

func realRows(where placement) []row {
	return []row{
		realRow(where, "thumbnails of 2-megapixel JPEGs", pictures, pictureJobs, thumb.Make, true),
		realRow(where, "compressing files", sourceFiles, sources, compress, true),
		realRow(where, "parsing Go, returning function names", sourceFiles, sources, listFunctions, true),
		realRow(where, "parsing Go, returning the tree with Move", sourceFiles, sources, parseAndMove, true),
		realRow(where, "parsing Go, returning a copy of the tree", sourceFiles, sources, parse, false),
	}
}
