package rocketmq

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/jvm"
)

// TLS is the identity of a cluster's servers, and what they demand of clients.
type TLS struct {
	// CertPEM is a certificate for 127.0.0.1, and KeyPEM its key in PKCS #8. With both Enforce
	// and ClientCAPEM, brokers present it to the nameserver, so it must be fit for a client too.
	CertPEM, KeyPEM []byte
	// ClientCAPEM, if set, makes servers demand a certificate that it has signed from TLS clients.
	ClientCAPEM []byte
	// Enforce makes servers close plain connections. Otherwise one port serves both kinds.
	Enforce bool
}

// SelfSigned returns a new identity for 127.0.0.1 and localhost, fit for a server and a client.
func SelfSigned() (*TLS, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &TLS{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, nil
}

// ClientConfig returns a configuration that trusts t's certificate, and presents it when asked.
func (t *TLS) ClientConfig() (*tls.Config, error) {
	pair, err := tls.X509KeyPair(t.CertPEM, t.KeyPEM)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(t.CertPEM)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, nil
}

// install writes t, unless nil, into the home of a server, and points its system properties there.
func (t *TLS) install(p jvm.Program) error {
	if t == nil {
		return nil
	}
	const cert, key, trust = "conf/cert.pem", "conf/key.pem", "conf/trust.pem"
	maps.Copy(p.Properties, map[string]string{
		"tls.test.mode.enable": "false",
		"tls.enable":           strconv.FormatBool(t.Enforce), // for the server's own requests
		"tls.server.certPath":  filepath.Join(p.Home, cert),
		"tls.server.keyPath":   filepath.Join(p.Home, key),
		"tls.client.certPath":  filepath.Join(p.Home, cert),
		"tls.client.keyPath":   filepath.Join(p.Home, key),
	})
	if t.Enforce {
		p.Properties["tls.server.mode"] = "enforcing"
	}
	if t.ClientCAPEM != nil {
		p.Properties["tls.server.need.client.auth"] = "require"
		p.Properties["tls.server.authClient"] = "true"
		p.Properties["tls.server.trustCertPath"] = filepath.Join(p.Home, trust)
	}
	return p.WriteFiles(map[string]string{
		cert:  string(t.CertPEM),
		key:   string(t.KeyPEM),
		trust: string(t.ClientCAPEM) + "\n" + string(t.CertPEM),
	})
}
