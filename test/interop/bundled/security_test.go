package bundled_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

func (s *stage) describeSecurity() {
	account := broker.Account{AccessKey: "checkout", SecretKey: "checkout-secret", Default: broker.Publish | broker.Subscribe}
	withAccount := embedded.WithBrokerOptions(broker.WithAccount(account))

	It("sends and consumes with credentials, over TLS", patience, func(ctx SpecContext) {
		s.startCluster(withAccount, embedded.WithTLS())
		s.target.AccessKey, s.target.SecretKey, s.target.TLS = account.AccessKey, account.SecretKey, true

		Expect(s.producer(ctx).Send(ctx, peer.Sync, text("signed"))).To(HaveLen(1))
		consumer, _ := s.consumer(ctx, peer.ConsumerConfig{})
		Eventually(ctx, consumer.Received).Should(ConsistOf(withBody("signed")))
	})

	It("is refused with the wrong secret", patience, func(ctx SpecContext) {
		s.startCluster(withAccount)
		s.target.AccessKey, s.target.SecretKey = account.AccessKey, "mistyped-secret"

		Expect(s.producer(ctx).Send(ctx, peer.Sync, text("missigned"))).Error().To(MatchError(ContainSubstring("signature")))
		Expect(s.stored()).To(BeEmpty())
	})
}
