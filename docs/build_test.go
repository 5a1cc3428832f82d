package docs_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var cross = flag.Bool("cross", false, "build for other targets too")

func TestAnUnsupportedTargetFailsToBuildAndSaysWhy(t *testing.T) {
	if !*cross {
		t.Skip("it compiles the standard library twice more; run with -cross")
	}
	for _, target := range [][]string{{"GOOS=linux", "GOARCH=386"}, {"GOOS=freebsd", "GOARCH=amd64"}} {
		out, err := goCommand(target, "build", "../transfer")
		require.Error(t, err)
		assert.Contains(t, out, "Cloister_needs_64_bit_Linux_macOS_or_Windows")
	}
}

func TestAPackageLinksOnlyWhatItNeeds(t *testing.T) {
	// Each is a run of whole elements in an import path.
	var (
		network    = []string{"google.golang.org/grpc", "remote", "cloister/internal/transport"}
		cluster    = []string{"cluster", "go.etcd.io", "hashicorp/consul", "k8s.io"}
		tooling    = []string{"golang.org/x/tools", "cloister/vet", "go/types", "testing", "testify", "testutil"}
		mainThread = []string{"mainthread"}
		protoActor = []string{"protoactor-go"}
	)
	for pkg, banned := range map[string][]string{
		"threadpool":        slices.Concat(tooling, mainThread, cluster, network),
		"actor":             slices.Concat(tooling, mainThread, cluster, network),
		"threadpool/remote": slices.Concat(tooling, mainThread, cluster),
		"future":            slices.Concat(tooling, mainThread, cluster, network, protoActor),
		"supervision":       slices.Concat(tooling, mainThread, cluster, network, protoActor),
		"transfer":          slices.Concat(tooling, mainThread, cluster, network, protoActor),
	} {
		out, err := goCommand(nil, "list", "-deps", "../"+pkg)
		require.NoError(t, err, out)
		require.Contains(t, out, "cloister/"+pkg)
		for dependency := range strings.FieldsSeq(out) {
			for _, part := range banned {
				assert.NotContains(t, "/"+dependency+"/", "/"+part+"/", "%s links it", pkg)
			}
		}
	}
}
