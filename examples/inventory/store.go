package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/cloister-go/cloister/actor"
)

// A store is the actors, as the HTTP handlers see them.
type store struct {
	group     *actor.Group
	ledger    ledgerRef
	warehouse *actor.Ref[lookup, itemRef]
}

func openStore(ctx context.Context) (s *store, err error) {
	s = new(store)
	if s.group, err = actor.NewGroup(0); err != nil {
		return nil, err
	}
	if s.ledger, err = actor.Spawn(ctx, newLedger, struct{}{}, actor.WithGroup(s.group)); err == nil {
		s.warehouse, err = actor.Spawn(ctx, newWarehouse, warehouse{Ledger: s.ledger, Group: s.group}, actor.WithGroup(s.group))
	}
	if err != nil {
		return nil, errors.Join(err, s.group.Close(ctx))
	}
	return s, nil
}

// close stops the warehouse, and so the items, before the ledger that they write to.
func (s *store) close(ctx context.Context) error {
	return errors.Join(s.warehouse.Stop(ctx), s.group.Close(ctx))
}

func (s *store) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{name}", func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, change{}, false) })
	mux.HandleFunc("POST /items/{name}", func(w http.ResponseWriter, r *http.Request) {
		var c change
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&c); err != nil {
			http.Error(w, `send JSON such as {"add": 1}: `+err.Error(), http.StatusBadRequest)
			return
		}
		s.answer(w, r, c, true)
	})
	return mux
}

func (s *store) answer(w http.ResponseWriter, r *http.Request, c change, create bool) {
	var count int
	ref, err := s.warehouse.Ask(r.Context(), lookup{r.PathValue("name"), create})
	if err == nil {
		count, err = ref.Ask(r.Context(), c)
	}
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]int{"count": count}) // the client may have gone
	case errors.Is(err, errUnknown):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, errShort):
		http.Error(w, err.Error(), http.StatusConflict)
	default: // a panic has been logged already, with its stack
		http.Error(w, "the request failed, and changed nothing", http.StatusInternalServerError)
	}
}
