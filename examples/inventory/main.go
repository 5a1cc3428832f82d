// Inventory is an HTTP service whose state lives in supervised actors.
//
//	go run ./examples/inventory -addr 127.0.0.1:8080
//
//	curl -d '{"add": 12}'  127.0.0.1:8080/items/bolt
//	curl -d '{"split": 3}' 127.0.0.1:8080/items/bolt    # keep one third
//	curl -d '{"split": 0}' 127.0.0.1:8080/items/bolt    # the poisoned request
//	curl 127.0.0.1:8080/items/bolt
//
// A warehouse actor spawns one child for each item, on a few shared threads, and there
// is no lock anywhere. Splitting by zero panics halfway through a change. That request
// gets a 500, the item's actor restarts from the last count that it gave the ledger,
// and the requests queued behind it are served as if nothing had happened.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "`host:port` to listen on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		log.Print("listening on ", listener.Addr())
		err = serve(ctx, listener)
	}
	if stop(); err != nil {
		log.Fatal("inventory: ", err)
	}
}

// serve answers requests until ctx ends, and then finishes those it has.
func serve(ctx context.Context, listener net.Listener) error {
	s, err := openStore(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(ctx), s.close(ctx))
}
