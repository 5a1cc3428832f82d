package cluster

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/internal/transport"
)

// A Config says how to [Join]. It needs a Name, a Provider, and either Secret or TLS.
type Config struct {
	// Name is the cluster's, and the same on all its members.
	Name string
	// Listen is the TCP host and port to listen on. The default is a free port on 127.0.0.1.
	Listen string
	// Advertise is the host and port at which the other members reach this one, if that is
	// not the address of the listener, as for a Listen of ":7000".
	Advertise string
	// Provider says who the members are. Each Join needs a new one.
	Provider protocluster.ClusterProvider

	// Secret is at least 32 random bytes that all members hold.
	Secret []byte
	// TLS has this member's certificate, which serves it as server and as client, and the
	// authorities of the others' in both RootCAs and ClientCAs.
	TLS *tls.Config

	// Kinds are those whose actors may run on this member. It can send to any other kind too.
	Kinds []AnyKind

	// Timeout is how long a member may be silent before it counts as lost. The default is
	// 5 seconds. It should be longer than the provider takes to notice a death.
	Timeout time.Duration
	// OnDeadLetter is told of each Tell from this member that was not handled, or is in doubt.
	// The calls come one at a time. The default is to log them.
	OnDeadLetter func(actor.DeadLetter)
	// Node is the address at which this process serves a pool with remote.Serve, if it does.
	// See [Member.Nodes].
	Node string
}

const defaultTimeout = 5 * time.Second

// complete checks c, and fills in its defaults.
func (c *Config) complete() error {
	switch {
	case c.Name == "" || strings.ContainsAny(c.Name, "/@"):
		return fmt.Errorf("the cluster's name is %q; set Config.Name, with no / or @ in it", c.Name)
	case c.Provider == nil:
		return errors.New("there is no provider; set Config.Provider, for example to Proto.Actor's for etcd")
	case c.Timeout < 0:
		return fmt.Errorf("a timeout of %v; use a positive one, or 0 for %v", c.Timeout, defaultTimeout)
	}
	c.Listen, c.Timeout = cmp.Or(c.Listen, "127.0.0.1:0"), cmp.Or(c.Timeout, defaultTimeout)
	return nil
}

// patience is how long to wait for the membership to settle after a member is lost.
func (c *Config) patience() time.Duration { return 2 * c.Timeout }

// credentials returns a TLS configuration for both ends of a connection.
func (c *Config) credentials() (*tls.Config, error) {
	switch {
	case c.TLS == nil && len(c.Secret) == 0:
		return nil, errors.New("there are no credentials; set Config.Secret or Config.TLS")
	case c.TLS == nil:
		return transport.SecretTLS(c.Secret)
	case len(c.Secret) > 0:
		return nil, errors.New("there are two sets of credentials; set only one of Config.Secret and Config.TLS")
	}
	client, err := transport.MutualTLS(c.TLS, false)
	if err != nil {
		return nil, err
	}
	return transport.MutualTLS(client, true)
}

// address returns where the other members reach one that has the given listener.
func (c *Config) address(listener net.Addr) (string, error) {
	address := cmp.Or(c.Advertise, listener.String())
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() || number == 0 {
		return "", fmt.Errorf("the other members cannot dial %q; set Config.Advertise to a host and port that they can", address)
	}
	return address, nil
}
