package wait

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// ErrDeadlock ends a wait that is part of a cycle.
var ErrDeadlock = errors.New("actor: deadlock")

// A Goal is a Condition that one party may be responsible for.
type Goal interface {
	Condition
	// Holder returns the party that has to act, or nil if there is no single one.
	Holder() *Party
}

// A Rank orders waits by the harm in cutting them short. Of the waits in a
// cycle, the lowest ends with ErrDeadlock.
type Rank uint8

// The ranks, from least harm to most.
const (
	ForRoom  Rank = iota // the message can go in over the bound
	ForStop              // the stop goes on without the caller
	ForReply             // the caller gets an error
	ForChild             // a parent must outlive its children
)

// graph guards every Party's edge. Only waits that park take it.
//
// A party is blocked on one goal at a time, so following edges from a new one
// either ends or comes back to it. A cycle is closed by the wait that is added
// last, and that wait breaks it, so no other cycle is ever met on the way.
var graph sync.Mutex

type edge struct {
	waiter  *Waiter
	goal    Goal
	rank    Rank
	verdict error // set when this wait is cut short
}

func (p *Party) beginWait(w *Waiter, g Goal, rank Rank) {
	graph.Lock()
	defer graph.Unlock()
	p.edge = &edge{waiter: w, goal: g, rank: rank}

	cycle := p.cycle()
	if cycle == nil {
		return
	}
	first := 0
	for i, q := range cycle {
		if q.edge.rank < cycle[first].edge.rank {
			first = i
		}
	}
	names := make([]string, len(cycle)+1)
	for i := range names {
		names[i] = cycle[(first+i)%len(cycle)].Owner.String()
	}
	victim := cycle[first].edge
	victim.verdict = fmt.Errorf("%w: %s each wait for the next; break the cycle with Tell, or with Request and future.Then",
		ErrDeadlock, strings.Join(names, " -> "))
	victim.waiter.Wake()
}

// cycle returns the parties that wait for one another starting with p, or nil.
func (p *Party) cycle() []*Party {
	var path []*Party
	seen := map[*Party]bool{} // holders can change under us, so do not rely on the proof above
	for q := p; q != nil && !seen[q]; {
		e := q.edge
		// Room that is there now can be taken by another sender, which would close
		// the cycle without adding an edge. So a wait for room counts until it ends.
		if e == nil || e.verdict != nil || e.rank != ForRoom && e.goal.Ready() {
			return nil
		}
		seen[q] = true
		path = append(path, q)
		if q = e.goal.Holder(); q == p {
			return path
		}
	}
	return nil
}

func (p *Party) endWait() error {
	graph.Lock()
	defer graph.Unlock()
	verdict := p.edge.verdict
	p.edge = nil
	return verdict
}
