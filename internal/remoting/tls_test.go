package remoting_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// loopbackTLS returns a server's configuration and that of a client who trusts it.
func loopbackTLS() (server, client *tls.Config) {
	GinkgoHelper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
		&tls.Config{RootCAs: roots}
}

var _ = onBothTransports("A client with TLS", func(base remoting.Config) {
	var (
		serverTLS *tls.Config
		config    remoting.ClientConfig
	)
	BeforeEach(func() {
		config = remoting.ClientConfig{Config: base}
		serverTLS, config.TLS = loopbackTLS()
	})
	serveTLS := func() remoting.Endpoint {
		base := base
		base.Handler = echo
		return at(serveOn(tls.NewListener(listen(), serverTLS), remoting.ServerConfig{Config: base}).Addr())
	}

	It("calls a server that it trusts, by the host it dialled", func() {
		Expect(newClient(config).Call(bounded(), serveTLS(), saying("secret"))).To(says("secret"))
		Expect(config.TLS.ServerName).To(BeEmpty())
	})

	It("sends nothing to a server that it does not trust", func() {
		config.TLS.RootCAs = x509.NewCertPool()
		Expect(newClient(config).Call(bounded(), serveTLS(), saying("secret"))).Error().To(
			And(MatchError(remoting.ErrNotSent), MatchError(ContainSubstring("unknown authority"))))
	})

	It("gives up on a handshake that gets no answer", func() {
		config.DialTimeout = 10 * time.Millisecond
		Expect(newClient(config).Conn(context.Background(), at(listen().Addr()))).Error().To(
			And(MatchError(remoting.ErrNotSent), MatchError(MatchRegexp("deadline exceeded|timeout"))))
	})

	It("closes with a full socket, and knows that the frame was cut short", func() {
		config.Dial = dialSmall
		listener, client := listen(), newClient(config)
		target := at(listener.Addr())
		Expect(client.Conn(ended(), target)).Error().To(HaveOccurred()) // the dial goes on
		far := tls.Server(newPeer(must(listener.Accept())), serverTLS)
		Expect(far.Handshake()).To(Succeed())

		cut := peer{far}.clog(must(client.Conn(bounded(), target)))
		client.Close()
		Expect(cut).To(failed(unsent(remoting.ErrClosed)))
	})
})
