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
	"sync"

	"github.com/cloister-go/cloister/examples/thumbnails/thumb"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
)

func init() { register(70, realRows) }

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

const pictures = 6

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

// realRow sets Map, which is what such a job would use, against all the pools.
func realRow[A, R any](name string, n int, items func() []A, fn func(context.Context, A) (R, error), targets ...target) row {
	j := job[A, R]{fn: fn, args: items}.withDefaults()
	r := j.row("Real work", name, n, targets...)
	r.peers = append(r.peers, j.contender("conc", driveConc))
	r.limits = append(r.limits, j.contender("pinned channel pool", drivePinned))
	r.ours = withPool(func(p *threadpool.Pool) func() {
		items := items()
		return func() { expect(len(must(threadpool.Map(background, p, items, fn))), n) }
	})
	return r
}

func realRows() []row {
	return []row{
		realRow("thumbnails of 2-megapixel JPEGs", pictures, pictureJobs, thumb.Make, timesBest(1)),
		realRow("compressing files", sourceFiles, sources, compress, timesBest(1)),
		realRow("parsing Go, returning function names", sourceFiles, sources, listFunctions, timesBest(1)),
		realRow("parsing Go, returning the tree", sourceFiles, sources, parse, timesBest(1)),
		realRow("parsing Go, returning the tree with Move", sourceFiles, sources, parseAndMove),
	}
}
