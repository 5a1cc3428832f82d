package main

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/internal/testutil"
)

func TestEachWorkerKeepsItsOwnDirectory(t *testing.T) {
	ctx, parent, before := testutil.Start(t), t.TempDir(), testutil.Must(syscall.Getwd())
	words := make([]string, 300)
	for i := range words {
		words[i] = strconv.Itoa(i)
	}
	reports, err := run(ctx, parent, words)
	if errors.Is(err, syscall.EPERM) {
		t.Skip("this sandbox forbids unshare")
	}
	require.NoError(t, err)

	dirs := map[string]int{}
	for i, r := range reports {
		assert.Equal(t, words[i], r.Text)
		if thread, seen := dirs[r.Dir]; seen {
			assert.Equal(t, thread, r.Thread)
		}
		dirs[r.Dir] = r.Thread
	}
	assert.NotContains(t, dirs, before)
	assert.Equal(t, before, testutil.Must(syscall.Getwd()))
	assert.Empty(t, testutil.Must(os.ReadDir(parent)), "each worker removed its directory")
}
