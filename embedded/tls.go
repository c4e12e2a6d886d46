package embedded

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

// newTLS returns the two ends of a trust in one self-signed certificate.
func newTLS(mutual bool) (server, client *tls.Config, err error) {
	certificate, err := newCertificate()
	if err != nil {
		return nil, nil, fmt.Errorf("making a certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate.Leaf)
	server = &tls.Config{Certificates: []tls.Certificate{certificate}}
	client = &tls.Config{RootCAs: trusted}
	if mutual {
		server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, trusted
		client.Certificates = []tls.Certificate{certificate}
	}
	return server, client, nil
}

func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "embedded RocketMQ cluster"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
