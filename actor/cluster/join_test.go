package cluster_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/actor/cluster"
	"github.com/cloister-go/cloister/internal/testutil"
)

// A startOnly is a provider that does nothing but call its function.
type startOnly func() error

func (f startOnly) StartMember(*protocluster.Cluster) error { return f() }
func (startOnly) StartClient(*protocluster.Cluster) error   { return nil }
func (startOnly) Shutdown(bool) error                       { return nil }

func TestJoinRefusesABadConfig(t *testing.T) {
	s := newStage(t)
	captured := []int{1}
	kinds := func(kinds ...cluster.AnyKind) func(*cluster.Config) {
		return func(c *cluster.Config) { c.Kinds = kinds }
	}
	for want, spoil := range map[string]func(*cluster.Config){
		"no credentials":    func(c *cluster.Config) { c.Secret = nil },
		"at least 32":       func(c *cluster.Config) { c.Secret = []byte("short") },
		"only one of":       func(c *cluster.Config) { c.TLS = new(tls.Config) },
		"no certificate":    func(c *cluster.Config) { c.Secret, c.TLS = nil, new(tls.Config) },
		"Config.Name":       func(c *cluster.Config) { c.Name = "" },
		"Config.Provider":   func(c *cluster.Config) { c.Provider = nil },
		"Config.Advertise":  func(c *cluster.Config) { c.Advertise = "0.0.0.0:7000" },
		"missing port":      func(c *cluster.Config) { c.Listen = "127.0.0.1" },
		"a timeout of":      func(c *cluster.Config) { c.Timeout = -1 },
		"did not start: no": func(c *cluster.Config) { c.Provider = startOnly(func() error { return errors.New("no") }) },
		"string: broken":    func(c *cluster.Config) { c.Provider = startOnly(func() error { panic("broken") }) },
		"has not listed": func(c *cluster.Config) {
			c.Provider, c.Timeout = startOnly(func() error { return nil }), 50*time.Millisecond
		},
		"two kinds are named":  kinds(whereabouts, whereabouts),
		"make each with":       kinds((*cluster.Kind[int, int])(nil)),
		"it has no name":       kinds(cluster.NewKind("", newCounter)),
		"the function is nil":  kinds(cluster.NewKind[int, int]("k", nil)),
		"actor: mailbox size ": kinds(cluster.NewKind("k", newCounter, actor.WithMailboxSize(-1))),
		"transfer.Use": kinds(cluster.NewKind("k", func(ctx context.Context, id string) (actor.Actor[int, int], error) {
			captured[0]++
			return newCounter(ctx, id)
		})),
	} {
		cfg := s.config()
		spoil(&cfg)
		_, err := cluster.Join(s.ctx, cfg)
		assert.ErrorContains(t, err, want)
	}
}

// newAuthority returns the TLS configuration of members that trust only one another.
func newAuthority() *tls.Config {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "------"))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := testutil.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	pool := x509.NewCertPool()
	pool.AddCert(testutil.Must(x509.ParseCertificate(der)))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, RootCAs: pool, ClientCAs: pool}
}

func TestOnlyMembersWithTheCredentialsJoin(t *testing.T) {
	ours, theirs := newAuthority(), newAuthority()
	theirs.RootCAs = ours.RootCAs // so that it is the member that refuses
	for want, configure := range map[string]func(c *cluster.Config, stranger bool){
		"different secret": func(c *cluster.Config, stranger bool) {
			if stranger {
				c.Secret = []byte(strings.Repeat("x", 32))
			}
		},
		"tls: ": func(c *cluster.Config, stranger bool) {
			if c.Secret, c.TLS = nil, ours; stranger {
				c.TLS = theirs
			}
		},
		`the other in "other"`: func(c *cluster.Config, stranger bool) {
			if stranger {
				c.Name = "other"
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t)
			first, second := s.config(whereabouts), s.config()
			configure(&first, false)
			configure(&second, false)
			host, m := s.joinWith(first), s.joinWith(second)

			testutil.Until(t, "a refusal, and not the short timeout, ends a Join", func() bool {
				stranger := s.config(whereabouts)
				configure(&stranger, true)
				stranger.Timeout = 250 * time.Millisecond
				_, err := cluster.Join(s.ctx, stranger)
				return assert.Error(t, err) && strings.Contains(err.Error(), want)
			})
			assert.Equal(t, host.Address(), testutil.Must(whereabouts.Ref(m, "a").Ask(s.ctx, 0)))
		})
	}
}

func TestAClientThatIsNoMemberIsHungUpOn(t *testing.T) {
	s := newStage(t)
	s.timeout = time.Second
	m := s.join(whereabouts)
	for _, says := range []string{"", "GET / HTTP/1.0\r\n\r\n"} {
		conn := testutil.Must(net.Dial("tcp", m.Address()))
		testutil.Must(io.WriteString(conn, says))
		heard, _ := io.ReadAll(conn) // a reset is as good as an end
		assert.Empty(t, heard)
		require.NoError(t, conn.Close())
	}
	assert.Equal(t, m.Address(), testutil.Must(whereabouts.Ref(m, "a").Ask(s.ctx, 0)))
}

func TestNoOtherPackageLinksTheCluster(t *testing.T) {
	deps := testutil.Must(exec.Command("go", "list", "-deps", "..", "../../threadpool/...", "../../transfer", "../../future").Output())
	assert.NotContains(t, string(deps), "/cluster\n")
}
