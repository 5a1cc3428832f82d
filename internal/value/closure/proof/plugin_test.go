package proof

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClosuresOfAPluginAndItsHost(t *testing.T) {
	forEachToolchain(t, func(t *testing.T, toolchain string) {
		host := build{"host", "linux", "amd64", nil}.compile(t, toolchain, "./testdata/plugin/host")
		plug := build{"plug.so", "linux", "amd64", []string{"-buildmode=plugin"}}.compile(t, toolchain, "./testdata/plugin/plug")
		assert.Equal(t, `the host's plain crosses: 1
the host's fixed crosses: 2
the host's counter needs Use: 1 2 1
plain crosses: 1
fixed crosses: 2
counter needs Use: 1 2 1
generic crosses: 2
once needs Use: 2 2 2
sentinel: true
`, output(t, exec.Command(host, plug)))
	})
}
