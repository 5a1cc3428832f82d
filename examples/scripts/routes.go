package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cloister-go/cloister/threadpool"
)

const maxScript = 1 << 20

func routes(pool *threadpool.Pool, cfg config) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /tenants/{name}", withScript(func(r *http.Request, script string) (string, error) {
		tenant := r.PathValue("name")
		f, err := threadpool.TrySubmit(r.Context(), pool, run, request{tenant, script}, threadpool.WithKey(tenant))
		if err != nil {
			return "", err
		}
		return f.Await(r.Context())
	}))
	mux.Handle("PUT /prelude", withScript(func(r *http.Request, script string) (string, error) {
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		next := cfg
		next.Prelude = script
		err := threadpool.ReloadWith(ctx, pool, next)
		if errors.Is(err, threadpool.ErrStillStopping) {
			err = nil // every new script has the prelude
		}
		return "reloaded", err
	}))
	mux.HandleFunc("GET /workers", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(pool.Inspect()) // fails only if the client has left
	})
	return mux
}

// withScript gives handle the body of the request, and sends its answer.
func withScript(handle func(r *http.Request, script string) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		script, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxScript))
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		answer, err := handle(r, string(script))
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, answer)
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case errors.Is(err, threadpool.ErrQueueFull), errors.Is(err, threadpool.ErrClosed):
		return http.StatusServiceUnavailable
	case errors.Is(err, errScript):
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}
