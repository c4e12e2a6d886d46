package features_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("TLS", func() {
	// refusal returns the error of a send, once a handshake has had the time to fail.
	refusal := func(ctx context.Context, p *producer.Producer) func() error {
		return func() error { return errorOf(p.Send(ctx, briefly(order("a")))) }
	}

	DescribeTable("carries look-ups and sends",
		func(ctx SpecContext, security embedded.Option, more producer.Option) {
			cluster := startCluster(security)
			settings := cluster.TLSConfig()
			p := newProducer(cluster, producer.WithTLS(settings), more)
			send(ctx, p, order(noise(1<<20)))
			Expect(sendTogether(ctx, cluster, p, many(100))).To(HaveEach(Succeed()))
			Expect(cluster.MessageCount("orders")).To(Equal(101))
			Expect(settings.ServerName).To(BeEmpty())
		},
		Entry("to servers that it verifies", inTime, embedded.WithTLS(), producer.Option{}),
		Entry("with a client certificate", inTime, embedded.WithMutualTLS(), producer.Option{}),
		Entry("over a custom dialer", inTime, embedded.WithTLS(), producer.WithDialer(new(net.Dialer).DialContext)),
	)

	DescribeTable("refuses a server, and says that the handshake failed",
		func(ctx SpecContext, change func(*tls.Config)) {
			cluster := startCluster(embedded.WithTLS())
			settings := cluster.TLSConfig()
			change(settings)
			Eventually(ctx, refusal(ctx, newProducer(cluster, producer.WithTLS(settings)))).Should(And(
				MatchError(ContainSubstring("TLS handshake")),
				MatchError(func(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }, "the certificate's fault"),
			))
		},
		Entry("when its certificate is not trusted", inTime, func(c *tls.Config) { c.RootCAs = nil }),
		Entry("when its certificate is for another name", inTime, func(c *tls.Config) { c.ServerName = "mq.example" }),
	)

	It("says that the server wants a client certificate", func(ctx SpecContext) {
		cluster := startCluster(embedded.WithMutualTLS())
		settings := cluster.TLSConfig()
		settings.Certificates = nil
		p := newProducer(cluster, producer.WithTLS(settings))
		Eventually(ctx, refusal(ctx, p)).WithTimeout(10 * time.Second).Should(MatchError(ContainSubstring("certificate required")))
	}, inTime)

	It("never falls back to plain text", func(ctx SpecContext) {
		cluster := startCluster()
		p := newProducer(cluster, producer.WithTLS(&tls.Config{}))
		Eventually(ctx, refusal(ctx, p)).Should(MatchError(ContainSubstring("TLS handshake")))
		Expect(cluster.Messages("orders")).To(BeEmpty())
	}, inTime)
})
