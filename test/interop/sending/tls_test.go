package sending_test

import (
	"crypto/tls"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
)

// Every other spec on a guarded cluster also uses TLS, with no client certificate asked for.
var _ = onGuarded("a cluster that demands TLS", func(s *stage) {
	It("is not trusted unless its certificate is", patience, func(ctx SpecContext) {
		err := s.producer(producer.WithTLS(&tls.Config{}), producer.WithTimeout(10*time.Second)).Ping(ctx)
		Expect(errors.As(err, new(*tls.CertificateVerificationError))).To(BeTrue(), "%v", err)
		Expect(err).To(MatchError(ContainSubstring("handshake")))
	})

	It("does not answer a plain producer", patience, func(ctx SpecContext) {
		p := newProducer(producer.WithNameServers(s.target.NameServers...), producer.WithTimeout(10*time.Second))
		Expect(p.Ping(ctx)).To(MatchError(producer.ErrNoNameServer))
	})
})

var _ = onOpen("a cluster that demands a certificate of TLS clients", func(s *stage) {
	It("serves a producer that has one", patience, func(ctx SpecContext) {
		messages := s.orders(100)
		messages[50].Body = noise(50, 1<<20)
		s.expectRead(ctx, sendBatched(ctx, s.producer(producer.WithTLS(trustingTLS())), messages)...)
	})

	It("refuses one that has none, and the error says so", patience, func(ctx SpecContext) {
		anonymous := trustingTLS()
		anonymous.Certificates = nil
		err := s.producer(producer.WithTLS(anonymous), producer.WithTimeout(10*time.Second)).Ping(ctx)
		Expect(err).To(MatchError(MatchRegexp("handshake|certificate")))
	})
})
