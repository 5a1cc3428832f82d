package transport

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// MinSecret is the fewest bytes in a secret.
const MinSecret = 32

// SecretTLS derives one key pair from the secret, for both ends. TLS proves that the
// peer has the private key of its certificate, so a peer whose certificate has our
// public key has the secret.
func SecretTLS(secret []byte) (*tls.Config, error) {
	if len(secret) < MinSecret {
		return nil, fmt.Errorf("the secret has %d bytes; use at least %d random ones", len(secret), MinSecret)
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "cloister remote identity", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}},
		SessionTicketsDisabled: true,
		// There is no authority or host name to check: VerifyConnection checks the key.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer has a different secret")
			}
			return nil
		},
	}, nil
}

// MutualTLS returns a copy of cfg that authenticates both ends.
func MutualTLS(cfg *tls.Config, server bool) (*tls.Config, error) {
	switch {
	case cfg == nil, server && len(cfg.Certificates) == 0 && cfg.GetCertificate == nil:
		return nil, errors.New("the TLS configuration has no certificate; each side needs one")
	case !server && len(cfg.Certificates) == 0 && cfg.GetClientCertificate == nil:
		return nil, errors.New("the TLS configuration has no certificate for a client; set Certificates or GetClientCertificate")
	case server && cfg.ClientCAs == nil:
		return nil, errors.New("the TLS configuration has no ClientCAs; name the authorities whose clients may connect")
	case server && cfg.GetConfigForClient != nil:
		return nil, errors.New("GetConfigForClient could turn client authentication off; rotate with GetCertificate instead")
	case !server && cfg.InsecureSkipVerify && cfg.VerifyConnection == nil && cfg.VerifyPeerCertificate == nil:
		return nil, errors.New("the TLS configuration verifies no server; set RootCAs instead of InsecureSkipVerify")
	}
	cfg = cfg.Clone()
	cfg.ClientAuth = tls.RequireAndVerifyClientCert
	return cfg, nil
}
