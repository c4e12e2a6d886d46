package delivery_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("With two nameservers", func() {
	var c cluster
	BeforeEach(func() { c = startCluster(1, embedded.WithNameServers(2), embedded.WithTopic("refunds", 1)) })

	DescribeTable("the first send succeeds although the first", func(ctx SpecContext, fault func(*nameserver.Server)) {
		fault(c.NameServer(0))
		send(ctx, c.coldProducer(producer.WithoutTopicCreation()), order(1))
		Expect(c.stored()).To(Equal(1))
	},
		Entry("is frozen", limit, (*nameserver.Server).Freeze),
		Entry("is down", limit, (*nameserver.Server).Kill),
		Entry("does not know the topic", limit, func(ns *nameserver.Server) { ns.Inject(nameserver.HideTopic(topic)) }),
		Entry("answers with an error", limit, func(ns *nameserver.Server) { ns.Inject(nameserver.Answer(nameserver.SystemError)) }),
	)

	DescribeTableSubtree("that are both", func(fault func(*nameserver.Server)) {
		var p *producer.Producer
		BeforeEach(func(ctx SpecContext) {
			p = c.producer(ctx)
			fault(c.NameServer(0))
			fault(c.NameServer(1))
		})

		It("a known topic keeps working, even after a failure that casts doubt on its route", limit, func(ctx SpecContext) {
			c.a.Inject(broker.Answer(broker.ServiceNotAvailable).Times(1))
			Expect(send(ctx, p, order(1)).Attempts).To(Equal(2))
			send(ctx, p, order(2))
		})

		It("a new topic gets an error that names them", limit, func(ctx SpecContext) {
			_, err := p.Send(ctx, &producer.Message{Topic: "refunds", Body: []byte("x"), Timeout: brief})
			Expect(err).To(And(MatchError(producer.ErrNoNameServer), beUndelivered()))
			Expect(err).To(MatchError(And(ContainSubstring(c.NameServers()[0]), ContainSubstring(c.NameServers()[1]))))
			Expect(producer.Retryable(err)).To(BeTrue())
		})

		It("Ping and Queues say so", limit, func(ctx SpecContext) {
			Expect(p.Ping(briefly(ctx))).To(MatchError(producer.ErrNoNameServer))
			Expect(p.Queues(briefly(ctx), "refunds")).Error().To(MatchError(producer.ErrNoNameServer))
		})
	},
		Entry("down", (*nameserver.Server).Kill),
		Entry("frozen", (*nameserver.Server).Freeze),
	)

	It("an async message is accepted on a cold route, and waits for them to come back", limit, func(ctx SpecContext) {
		c.NameServer(0).Kill()
		c.NameServer(1).Kill()
		f := future(ctx, c.coldProducer(), order(1))
		Expect(errorOf(f.Wait(briefly(ctx)))).To(MatchError(context.DeadlineExceeded))

		Expect(c.NameServer(1).Restart()).To(Succeed())
		_ = c.a.Register() // its error names the one that is still down
		Expect(f.Wait(ctx)).Error().NotTo(HaveOccurred())
	})
})
