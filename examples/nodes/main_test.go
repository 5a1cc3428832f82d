package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
	"github.com/cloister-go/cloister/threadpool/remote"
)

func TestMain(m *testing.M) {
	remote.ServeIfWorker()
	os.Exit(m.Run())
}

func TestTheNodesDoTheCounting(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(testutil.Start(t), &out, 1000))
	assert.Contains(t, out.String(), "1229 primes below 10000\n")
	assert.NotContains(t, out.String(), fmt.Sprintf("process %d\n", os.Getpid()))
}
