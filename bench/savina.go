package main

import (
	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/bench/internal/savina"
)

func init() { register(42, savinaRows) }

const savinaGroup = "Unpinned Savina"

func savinaRow(group string, b savina.Benchmark, targets ...target) row {
	on := func(name string, lib func() *savina.Library) contender {
		return contender{name, func() (func(), func()) {
			run := b.Prepare(lib())
			return func() { check(run()) }, nil
		}}
	}
	return row{
		group: group, name: b.Name, ops: b.Ops, targets: targets,
		ours:  on("Cloister", func() *savina.Library { return savina.Cloister(actor.WithoutPinning()) }),
		peers: []contender{on("Proto.Actor", func() *savina.Library { return savina.ProtoActor(protoSystem()) })},
	}
}

func savinaRows() (rows []row) {
	for _, b := range savina.Suite(sized) {
		rows = append(rows, savinaRow(savinaGroup, b, timesBest(0.8)))
	}
	// Proto.Actor takes about a gigabyte for each million.
	leaves := min(sizedLong(1_000_000), 3_000_000)
	skynet := savinaRow(unpinned.group("actors"), savina.Skynet(leaves), timesBest(2), memoryAtMost(1))
	skynet.name, skynet.ops, skynet.memory = "Skynet, "+count(leaves)+" leaves", 1, true
	return append(rows, skynet)
}
