package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
)

func TestTheServiceSurvivesPoisonedRequests(t *testing.T) {
	ctx, stop := context.WithCancel(testutil.Start(t))
	defer stop()
	log := testutil.CaptureLog(t)
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error)
	go func() { served <- serve(ctx, listener) }()

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	send := func(method, item, body string) string {
		req := testutil.Must(http.NewRequestWithContext(ctx, method, "http://"+listener.Addr().String()+"/items/"+item, strings.NewReader(body)))
		resp, err := client.Do(req)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = resp.Body.Close() }()
		return fmt.Sprint(resp.StatusCode, " ", strings.TrimSpace(string(testutil.Must(io.ReadAll(resp.Body)))))
	}

	assert.Equal(t, "404 no such item", send("GET", "bolt", ""))
	assert.Contains(t, send("POST", "bolt", "twelve"), "400 ")
	var wg sync.WaitGroup
	for _, item := range []string{"bolt", "bolt", "bolt", "nut"} {
		wg.Go(func() {
			for range 10 {
				assert.Contains(t, send("POST", item, `{"add": 2}`), "200 ")
				assert.Contains(t, send("POST", item, `{"add": 1000, "split": 0}`), "500 ")
			}
		})
	}
	wg.Wait()
	assert.Equal(t, `200 {"count":60}`, send("GET", "bolt", ""))
	assert.Equal(t, `200 {"count":5}`, send("POST", "nut", `{"split": 4}`))
	assert.Equal(t, "409 not enough in stock", send("POST", "nut", `{"add": -6}`))
	assert.Equal(t, 40, strings.Count(log.String(), "divide by zero"))

	stop()
	require.NoError(t, <-served)
}
