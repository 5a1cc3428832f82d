package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"log"
	"log/slog"
	"math/rand"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/threadpool"
	"github.com/cloister-go/cloister/transfer"
	"github.com/cloister-go/cloister/vet/testdata/store"
)

var (
	mu, other sync.Mutex
	once      sync.Once
	hits      atomic.Int64
	plainHits int64
	claimed   atomic.Bool
	registry  sync.Map
	buffers   sync.Pool
	tally     store.Tally
	semaphore = make(chan struct{}, 1)
	pattern   = regexp.MustCompile("a+")
	replacer  = strings.NewReplacer("a", "b")
	logger    = log.New(os.Stderr, "", 0)
	local     = actor.NewLocal[int](nil)
	shared    = transfer.Share(&settings{})
	feed      store.Feed
)

const debug = false

func quiet() {
	for _, task := range []func(C, int) (int, error){direct} {
		threadpool.Submit(ctx, pool, transfer.Trust(task), 0)
	}
	threadpool.Submit(ctx, pool, reads, 0)
	threadpool.Submit(ctx, pool, synchronised, 0)
	threadpool.Submit(ctx, pool, standard, 0)
	threadpool.Submit(ctx, pool, codecs, nil)
	threadpool.Submit(ctx, pool, transfer.Trust(func(C, int) (int, error) { total++; return 0, nil }), 0)
}

func reads(c C, n int) (int, error) {
	own := *config
	own.Name = "own"
	sorted := slices.Clone(numbers)
	slices.Sort(sorted)
	list := numbers
	if n > 0 {
		list = slices.Clone(list)
	}
	if n > 0 {
		list[0] = 1
	}
	set(&n)
	_ = config.tags()["a"]
	if debug {
		total++
	}
	_ = append(numbers[:0:0], 1)
	_ = func() { total++ }
	shared.Value().Name = "vouched"
	feed.Updates = nil
	return total + buffer.Len(), local.Set(c, 1)
}

func (s *settings) tags() map[string]int {
	if s.Tags == nil {
		s.Tags = map[string]int{}
	}
	return s.Tags
}

func synchronised(C, int) (int, error) {
	hits.Add(1)
	atomic.AddInt64(&plainHits, 1)
	numbers[hits.Add(1)-1] = 1
	registry.Store(1, 1)
	buffers.Put(buffers.Get())
	tally.Add()
	once.Do(bump)
	once.Do(func() { total = 1 })
	store.Exclusively(bump)
	for range store.Each {
		total++
	}
	locked()
	nested()
	deferred()
	helped()
	byChannel()
	byClaim()
	return 0, nil
}

func locked() {
	mu.Lock()
	total++
	bump()
	mu.Unlock()
}

func nested() {
	mu.Lock()
	other.Lock()
	other.Unlock()
	total++
	mu.Unlock()
}

func deferred() {
	defer func() { total++; mu.Unlock() }()
	mu.Lock()
}

func helped() {
	store.Enter()
	defer store.Leave()
	total++
}

func byChannel() {
	semaphore <- struct{}{}
	total++
	<-semaphore
}

func byClaim() {
	if claimed.CompareAndSwap(false, true) {
		total++
	}
}

var (
	defaults = &structpb.Struct{}
	blank    = image.NewGray(image.Rect(0, 0, 1, 1))
)

func codecs(_ C, data []byte) (*structpb.Struct, error) {
	var out bytes.Buffer
	png.Decode(bytes.NewReader(data))
	png.Encode(&out, blank)
	jpeg.Encode(&out, blank, nil)
	json.NewEncoder(&out).Encode(config)
	json.Unmarshal(data, new(settings))
	proto.Marshal(defaults)
	message := proto.CloneOf(defaults)
	proto.Merge(message, defaults)
	return message, proto.Unmarshal(data, message)
}

func standard(C, int) (int, error) {
	fmt.Fprintln(os.Stdout, pattern.FindString("a"), replacer.Replace("a"))
	logger.Print(rand.Intn(2))
	log.SetFlags(0)
	slog.Info("a")
	os.Args[0] = ""
	return 0, nil
}
