package main

import (
	"context"
	"runtime"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

func init() { register(45, threadRows) }

func notesPerCall() int { return sized(20_000) }

type notes = *transfer.Channel[note]

func sendNotes(ctx context.Context, ch notes) (int, error) {
	for i := range notesPerCall() {
		check(ch.Send(ctx, note{ID: i, Amount: 1}))
	}
	return 0, nil
}

func sumNotes(ctx context.Context, ch notes) (sum int, _ error) {
	for range notesPerCall() {
		sum += must(ch.Recv(ctx)).Amount
	}
	return sum, nil
}

// onThread runs fn on a goroutine that is locked to its thread.
func onThread(fn func() int) <-chan int {
	result := make(chan int, 1)
	go func() {
		runtime.LockOSThread()
		result <- fn()
	}()
	return result
}

func threadRows() []row {
	return []row{{
		group: "Pinned threads", name: "a Channel between two, per small struct", ops: notesPerCall(), targets: []target{timesBest(6)},
		ours: plain("Cloister", func() {
			ch := must(transfer.NewChannel[note](16))
			must(actor.SpawnThread(background, sendNotes, ch))
			expect(must(must(actor.SpawnThread(background, sumNotes, ch)).Await(background)), notesPerCall())
		}),
		peers: []contender{plain(locked, func() {
			ch := make(chan note, 16)
			onThread(func() int {
				for i := range notesPerCall() {
					ch <- note{ID: i, Amount: 1}
				}
				return 0
			})
			expect(<-onThread(func() (sum int) {
				for range notesPerCall() {
					sum += (<-ch).Amount
				}
				return sum
			}), notesPerCall())
		})},
	}, {
		group: "Pinned threads", name: "SpawnThread and await", ops: 1, targets: []target{timesBest(0.8)},
		ours: plain("Cloister", func() {
			expect(must(must(actor.SpawnThread(background, burnTask, 0)).Await(background)), 1)
		}),
		peers: []contender{plain(locked, func() { expect(<-onThread(func() int { return burn(0) }), 1) })},
	}}
}
