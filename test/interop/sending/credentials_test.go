package sending_test

import (
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

var _ = onGuarded("a producer with credentials", func(s *stage) {
	It("signs single sends, automatic and explicit batches, and oneway sends", patience, func(ctx SpecContext) {
		messages := s.orders(111)
		messages[100].Body = prose(0, 10_000)
		p := s.producer()
		sent := sendBatched(ctx, p, messages[:100])
		sent = append(sent, send(ctx, p, messages[100]))
		sent = append(sent, sendBatch(ctx, p, messages[101:110])...)
		Expect(p.SendOneway(ctx, messages[110])).To(Succeed())
		s.expectRead(ctx, append(sent, receipt{message: messages[110]})...)
	})

	It("signs a token", patience, func(ctx SpecContext) {
		credentials := credentialsOf(checkout)
		credentials.Token = "temporary"
		s.expectRead(ctx, send(ctx, s.producer(producer.WithCredentials(credentials)), s.order(0)))
	})

	It("signs its decisions", patience, func(ctx SpecContext) {
		s.expectCommitAndRollback(ctx, s.producer())
	})

	It("signs its heartbeats, and its answers to checks", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithGroup(s.topic), producer.WithTransactionChecker(commitAll, s.topic))
		s.expectSettled(ctx, transact(ctx, p, s.order(0), producer.Unknown))
	})

	It("gets replies", patience, func(ctx SpecContext) {
		s.consume(ctx, s.java(), peer.ConsumerConfig{ReplyPrefix: replyPrefix})
		s.expectReply(ctx, s.producer(), []byte("hello"))
	})

	It("follows a provider that rotates them", patience, func(ctx SpecContext) {
		var current atomic.Value
		current.Store(credentialsOf(auditor))
		p := newProducer(producer.WithNameServers(s.target.NameServers...), producer.WithTLS(trustingTLS()),
			producer.WithCredentialsProvider(func() (producer.Credentials, error) { return current.Load().(producer.Credentials), nil }))
		Expect(errorOf(p.Send(ctx, s.order(0)))).To(MatchError(producer.ErrUnauthorized))
		current.Store(credentialsOf(checkout))
		s.expectRead(ctx, send(ctx, p, s.order(1)))
	})

	DescribeTable("is refused after one attempt", func(ctx SpecContext, options ...producer.Option) {
		p := newProducer(append(options, producer.WithNameServers(s.target.NameServers...), producer.WithTLS(trustingTLS()))...)
		result, err := p.Send(ctx, s.order(0))
		Expect(err).To(MatchError(producer.ErrUnauthorized))
		Expect(err.Error()).NotTo(ContainSubstring("-secret"))
		Expect(result.Attempts).To(Equal(1))
		Expect(producer.MaybeDelivered(err)).To(BeFalse())
		Expect(producer.Retryable(err)).To(BeFalse())
	},
		Entry("with a wrong secret", patience, producer.WithCredentials(producer.Credentials{AccessKey: checkout.AccessKey, SecretKey: "mistyped-secret"})),
		Entry("with an unknown key", patience, producer.WithCredentials(producer.Credentials{AccessKey: "mistyped", SecretKey: checkout.SecretKey})),
		Entry("with no right to publish", patience, producer.WithCredentials(credentialsOf(auditor))),
		Entry("when it lacks them", patience),
	)

	It("gets nothing into a forbidden topic by batching", patience, func(ctx SpecContext) {
		p := s.producer()
		sendBatched(ctx, p, s.orders(100))
		s.topic = "payroll"
		Expect(s.cluster.CreateTopic(ctx, s.topic, 2)).To(Succeed())

		Expect(errorOf(p.Send(ctx, s.order(0)))).To(MatchError(producer.ErrUnauthorized))
		_, errs := burst(ctx, p, s.orders(100))
		Expect(errs).To(HaveEach(MatchError(producer.ErrUnauthorized)))
		Expect(errorOf(p.SendBatch(ctx, s.orders(10)))).To(MatchError(producer.ErrUnauthorized))

		admin := producer.Credentials{AccessKey: s.target.AccessKey, SecretKey: s.target.SecretKey}
		s.expectRead(ctx, send(ctx, s.producer(producer.WithCredentials(admin)), s.order(100)))
	})
})
