package testutil

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// InOwnProcess runs body in a new process, which runs no other test. It is for a top-level test
// that changes the whole process, or depends on being the first to use the library.
func InOwnProcess(t *testing.T, body func()) {
	t.Helper()
	const marker = "CLOISTER_TEST_ALONE"
	if os.Getenv(marker) == t.Name() {
		body()
		return
	}
	cmd := exec.Command(Must(os.Executable()), "-test.v", "-test.timeout=1m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	// The race detector would otherwise wait a second before the process exits.
	cmd.Env = append(os.Environ(), marker+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}
