package cli_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
)

var _ = DescribeTableSubtree("The connection of", func(command ...string) {
	plus := func(flags ...string) []string { return slices.Concat(command, flags) }

	It("prefers --nameserver to NAMESRV_ADDR, and gets past a dead one in the list", patience, func(ctx SpecContext) {
		sh, other := newShell(), newShell()
		sh.NameServer(0).Kill()
		Expect(sh.run(ctx, plus("--nameserver", sh.NameServers()[0]+", "+other.NameServers()[0])...)).To(exit(0))
	})

	It("says what to do when nothing listens at the nameserver's address", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.NameServer(0).Kill()
		Expect(sh.run(ctx, command...)).To(And(exit(1, sh.NameServers()[0], "liftoff serve", "NAMESRV_ADDR"), HaveField("Out", "")))
	})

	It("gives up on a silent nameserver after --timeout", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.NameServer(0).Freeze()
		Expect(sh.run(ctx, plus("--timeout=100ms")...)).To(exit(1, "NAMESRV_ADDR"))
	})

	It("says so when given a broker's address for a nameserver's", patience, func(ctx SpecContext) {
		sh := newShell()
		Expect(sh.run(ctx, plus("-s", sh.broker().Addr())...)).To(exit(1, "may be a broker"))
	})

	It("names a broker that cannot be reached, and where its address comes from", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Kill()
		Expect(sh.run(ctx, command...)).To(exit(1, sh.broker().Addr(), "brokerIP1"))
	})

	It("says how to create a topic that is missing", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithBrokerOptions(broker.WithoutTopicCreation()))
		sh.DeleteTopic("orders")
		Expect(sh.run(ctx, command...)).To(exit(1, "topic not found", "orders", "--topic NAME"))
	})

	It("looks inside --namespace", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithTopic("shop%orders", 1), embedded.WithBrokerOptions(broker.WithoutTopicCreation()))
		sh.DeleteTopic("orders")
		Expect(sh.run(ctx, plus("--namespace=shop")...)).To(exit(0))
	})

	It("signs with the environment's credentials, and never prints them", patience, func(ctx SpecContext) {
		account := broker.Account{AccessKey: "checkout", SecretKey: "s3cret", Default: broker.Publish | broker.Subscribe}
		sh := newShell(embedded.WithBrokerOptions(broker.WithAccount(account)))
		Expect(sh.run(ctx, command...)).To(exit(1, "ROCKETMQ_ACCESS_KEY"))

		sh = sh.with("ROCKETMQ_ACCESS_KEY=checkout")
		Expect(sh.run(ctx, command...)).To(exit(2, "ROCKETMQ_SECRET_KEY"))
		Expect(sh.with("ROCKETMQ_SECRET_KEY=s3cret\r", "ROCKETMQ_SECURITY_TOKEN=t").run(ctx, plus("--namespace-v2=eu")...)).To(exit(0))
		Expect(sh.with("ROCKETMQ_SECRET_KEY=\ufeffs3cret ").run(ctx, command...)).To(exit(0))

		refused := sh.with("ROCKETMQ_SECRET_KEY=hunter2").run(ctx, command...)
		Expect(refused).To(exit(1, "ROCKETMQ_SECRET_KEY"))
		Expect(refused.Out + refused.Err).NotTo(ContainSubstring("hunter2"))
	})

	It("speaks TLS, verifies the server and presents a certificate", patience, func(ctx SpecContext) {
		config, cert, key := newIdentity()
		sh := newShell(embedded.WithNameServerOptions(nameserver.WithTLS(config)),
			embedded.WithBrokerOptions(broker.WithTLS(config), broker.WithNameServerTLS(config)))
		cert, key, ca := "--tls-cert="+cert, "--tls-key="+key, "--tls-ca="+cert

		Expect(sh.run(ctx, plus(ca, cert, key)...)).To(exit(0))
		Expect(sh.run(ctx, plus("--tls-insecure", cert, key)...)).To(exit(0))
		Expect(sh.run(ctx, command...)).To(exit(1, "(--tls)"))
		Expect(sh.run(ctx, plus("--tls")...)).To(exit(1, "--tls-ca"))
		Expect(sh.run(ctx, plus(ca)...)).To(exit(1, "--tls-cert"))
		Expect(sh.run(ctx, plus(ca, cert, key, "--tls-server-name=mq.test")...)).To(exit(1, "mq.test", "--tls-server-name"))
	})
},
	Entry("send", "send", "orders", "A-17"),
	Entry("tail", "tail", "orders"),
	Entry("route", "route", "orders"),
	Entry("bench", "bench", "orders", "--count=1"),
)

var _ = It("A command on the whole cluster gets past a silent nameserver, and says what to do without any", patience, func(ctx SpecContext) {
	sh, other := newShell(), newShell()
	sh.NameServer(0).Freeze()
	Expect(sh.run(ctx, "topic", "list", "--timeout=1h", "-s", sh.NameServers()[0], "-s", other.NameServers()[0])).To(printMatching("orders"))
	Expect(sh.run(ctx, "group", "list", "--timeout=100ms")).To(exit(1, "no answer within 100ms", "NAMESRV_ADDR"))
})

var _ = Describe("A flag wins over the environment, which it otherwise leaves in force,", func() {
	It("for nameservers and the namespace", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithTopic("shop%carts", 1), embedded.WithTopic("bank%loans", 1)).with("LIFTOFF_NAMESPACE=shop")
		list := func(topic string) OmegaMatcher { return printMatching(`^TOPIC.*\n` + topic + ` .*\n$`) }
		Expect(sh.run(ctx, "topic", "list")).To(list("carts"))
		Expect(sh.run(ctx, "topic", "list", "--namespace=").Out).To(ContainSubstring("orders"))

		wrong := sh.with("NAMESRV_ADDR=127.0.0.1:mq", "LIFTOFF_NAMESPACE=my shop")
		Expect(wrong.run(ctx, "topic", "list", "-s", sh.NameServers()[0], "--namespace=bank")).To(list("loans"))
		Expect(wrong.run(ctx, "topic", "list", "-s", sh.NameServers()[0])).To(exit(2, "LIFTOFF_NAMESPACE"))
	})

	It("for TLS", patience, func(ctx SpecContext) {
		config, cert, key := newIdentity()
		_, stranger, _ := newIdentity()
		sh := newShell(embedded.WithNameServerOptions(nameserver.WithTLS(config)),
			embedded.WithBrokerOptions(broker.WithTLS(config), broker.WithNameServerTLS(config))).with("LIFTOFF_TLS_CERT="+cert, "LIFTOFF_TLS_KEY="+key)
		Expect(sh.with("LIFTOFF_TLS_CA="+cert).run(ctx, "send", "orders", "A-17")).To(exit(0))
		Expect(sh.with("LIFTOFF_TLS_CA=missing", "LIFTOFF_TLS=false").run(ctx, "route", "orders", "--tls-ca", cert)).To(exit(0))
		Expect(sh.with("LIFTOFF_TLS_CA=missing").run(ctx, "route", "orders", "--tls")).To(exit(2, "LIFTOFF_TLS_CA"))
		Expect(sh.with("LIFTOFF_TLS_INSECURE=1").run(ctx, "route", "orders", "--tls-ca", stranger)).To(exit(1, "certificate"))
		Expect(newShell().with("LIFTOFF_TLS_CA="+cert).run(ctx, "route", "orders", "--tls=false")).To(exit(0))
	})
})

// newIdentity returns a configuration that presents, trusts and demands one new
// certificate, and the files of that certificate and its key.
func newIdentity() (config *tls.Config, certFile, keyFile string) {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Expect(err).NotTo(HaveOccurred())
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Expect(err).NotTo(HaveOccurred())

	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	trusted := x509.NewCertPool()
	Expect(trusted.AppendCertsFromPEM(certPEM)).To(BeTrue())
	config = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certDER}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	return config, writeFile("cert.pem", certPEM), writeFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
