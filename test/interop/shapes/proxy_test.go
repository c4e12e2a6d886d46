package shapes_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var (
	checkout = producer.Credentials{AccessKey: "checkout", SecretKey: "checkout-secret"}
	operator = producer.Credentials{AccessKey: rocketmq.AdminAccessKey, SecretKey: rocketmq.AdminSecretKey}

	guardedProxy = rocketmq.Config{Version: rocketmq.V5, Proxy: true, Accounts: []rocketmq.Account{{
		AccessKey: checkout.AccessKey, SecretKey: checkout.SecretKey,
		Topics: map[string]rocketmq.Right{"checkouts": rocketmq.Publish}, OtherTopics: rocketmq.Deny,
	}}}
)

var _ = on("At a proxy with authentication,", guardedProxy, func(s *stage) {
	as := func(credentials producer.Credentials) *producer.Producer {
		return s.producer(producer.WithNameServers(s.Proxy().Addr()), producer.WithCredentials(credentials))
	}
	BeforeEach(func(ctx SpecContext) {
		s.topic = "checkouts"
		Expect(s.PutTopic(ctx, admin.Topic{Name: s.topic, Queues: 2, Type: admin.Normal})).To(Succeed())
	}, patience)

	It("a user with rights to one topic can ping, and send singly and in batches", patience, func(ctx SpecContext) {
		p := as(checkout)
		Expect(p.Ping(ctx)).To(Succeed())
		Expect(p.Ping(ctx, s.topic)).To(Succeed())
		must(p.Send(ctx, s.order(0)))
		must(p.SendBatch(ctx, s.orders(9)))
		Expect(burst(ctx, p, s.orders(190))).To(HaveEach(Succeed()))
		Eventually(ctx, s.count).Should(BeNumerically(">=", 200))
	})

	DescribeTable("a send and a ping are unauthorized at once", func(ctx SpecContext, credentials producer.Credentials) {
		p := as(credentials)
		Expect(errorOf(p.Send(ctx, s.order(0)))).To(And(beRefusedAtOnce(producer.ErrUnauthorized), Not(MatchError(producer.ErrNoNameServer))))
		Expect(p.Ping(ctx)).To(MatchError(producer.ErrUnauthorized))
	},
		Entry("with a wrong secret", patience, producer.Credentials{AccessKey: checkout.AccessKey, SecretKey: "mistyped"}),
		Entry("with an unknown key", patience, producer.Credentials{AccessKey: "mistyped", SecretKey: checkout.SecretKey}),
	)

	It("so is a send without credentials, or to another's topic", patience, func(ctx SpecContext) {
		anonymous := s.producer(producer.WithNameServers(s.Proxy().Addr()))
		Expect(errorOf(anonymous.Send(ctx, s.order(0)))).To(beRefusedAtOnce(producer.ErrUnauthorized))
		s.topic = "payroll"
		Expect(s.PutTopic(ctx, admin.Topic{Name: s.topic, Queues: 2, Type: admin.Normal})).To(Succeed())
		Expect(errorOf(as(checkout).Send(ctx, s.order(0)))).To(beRefusedAtOnce(producer.ErrUnauthorized))
		Expect(as(checkout).Ping(ctx, s.topic)).To(MatchError(producer.ErrUnauthorized))
	})

	It("an unknown topic is not found", patience, func(ctx SpecContext) {
		s.topic = unique("unknown")
		Expect(errorOf(as(operator).Send(ctx, s.order(0)))).To(And(MatchError(producer.ErrTopicNotFound), Not(Satisfy(producer.MaybeDelivered))))
	})

	// The proxy then never answers for that broker. How soon a message turns to another
	// goes by the blocking budget, so this producer has the default one.
	It("no message fails, or waits 7 s, when a broker behind it dies", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithNameServers(s.Proxy().Addr()), producer.WithCredentials(checkout), producer.WithTimeout(3*time.Second))
		Expect(burst(ctx, p, s.orders(200))).To(HaveEach(Succeed()))
		s.Brokers()[1].Kill()
		var worst time.Duration
		for range 8 {
			began := time.Now()
			Expect(burst(ctx, p, s.orders(200))).To(HaveEach(Succeed()))
			worst = max(worst, time.Since(began))
		}
		AddReportEntry("slowest burst", worst.String())
		Expect(worst).To(BeNumerically("<", 7*time.Second))
	})
})
