package sending_test

import (
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = on(setup{version: rocketmq.V5}, "the proxy's remoting port", func(s *stage) {
	// through gives the spec a topic of that type, and a producer that knows only the proxy.
	through := func(ctx context.Context, kind admin.TopicType, options ...producer.Option) *producer.Producer {
		GinkgoHelper()
		Expect(s.cluster.PutTopic(ctx, admin.Topic{Name: s.topic, Queues: 2, Type: kind})).To(Succeed())
		return newProducer(append(options, producer.WithNameServers(s.cluster.Proxy().Addr()))...)
	}
	BeforeEach(func() { s.topic = unique("typed") }) // A topic's type cannot be changed.

	It("carries every mode to both brokers", patience, func(ctx SpecContext) {
		p := through(ctx, admin.Normal)
		Expect(p.Ping(ctx, s.topic)).To(Succeed())
		messages := s.variedOrders(1000)
		sent := append(sendInMixedModes(ctx, p, messages), sendBatch(ctx, p, s.orders(1010)[1000:])...)
		s.expectRead(ctx, sent...)
		Expect(s.cluster.Admin().MaxOffsets(ctx, s.topic)).To(HaveEach(BeNumerically(">", 0)))
	})

	It("carries a FIFO topic in order, with each message's key", patience, func(ctx SpecContext) {
		p := through(ctx, admin.FIFO, producer.WithFIFOTopics(s.topic))
		messages := s.orders(100)
		for i, m := range messages {
			m.ShardingKey = "customer-" + strconv.Itoa(i%5)
		}
		sent, errs := burst(ctx, p, messages)
		Expect(errs).To(HaveEach(Succeed()))
		s.expectRead(ctx, sent...)
		expectKeysInOrder(sent)
		for _, m := range s.read(ctx, peer.Go, len(sent)) {
			Expect(m.Properties).To(HaveKeyWithValue("__SHARDINGKEY", messages[must(strconv.Atoi(m.Properties["serial"]))].ShardingKey))
		}
	})

	It("refuses a FIFO topic that the producer was not told of, and the error says why", patience, func(ctx SpecContext) {
		m := s.order(0)
		m.ShardingKey = "customer"
		_, err := through(ctx, admin.FIFO).Send(ctx, m)
		Expect(err).To(MatchError(ContainSubstring("FIFO")))
		Expect(producer.MaybeDelivered(err)).To(BeFalse(), "%v", err)
	})

	It("carries timers and recalls", patience, func(ctx SpecContext) {
		s.expectTimersAndRecall(ctx, through(ctx, admin.Delay), through(ctx, admin.Delay))
	})

	It("carries an explicit batch to a FIFO topic", patience, func(ctx SpecContext) {
		messages := s.orders(10)
		for _, m := range messages {
			m.ShardingKey = "customer"
		}
		s.expectRead(ctx, sendBatch(ctx, through(ctx, admin.FIFO, producer.WithFIFOTopics(s.topic)), messages)...)
	})

	It("carries priorities, even from a burst", patience, func(ctx SpecContext) {
		messages := s.orders(20)
		for i, m := range messages {
			m.Properties["_SYS_MSG_PRIORITY_"] = strconv.Itoa(i % 2)
		}
		sent, errs := burst(ctx, through(ctx, admin.Priority), messages)
		Expect(errs).To(HaveEach(Succeed()))
		s.expectRead(ctx, sent...)
		for i, r := range sent {
			Expect(r.result.Queue.ID).To(Equal(i%2), "the queue of a priority")
		}
	})

	// The proxy acknowledges every decision, and passes on only those that answer a check.
	It("drops a commit, the Java producer's too, and leaves the message to the checker", patience, func(ctx SpecContext) {
		asked := make(chan string, 1000)
		check := func(_ context.Context, m *producer.Message) (producer.Decision, error) {
			asked <- m.ID
			return producer.Commit, nil
		}
		p := through(ctx, admin.Transaction, producer.WithGroup(s.topic), producer.WithTransactionChecker(check, s.topic))
		m := s.order(0)
		tx := must(p.SendInTransaction(ctx, m, decide(producer.Commit)))
		Expect(tx.Confirmed).To(BeFalse())
		Eventually(ctx, asked).Should(Receive(Equal(tx.ID)))
		s.expectSettled(ctx, receipt{m, tx.Result})

		proxy := peer.Target{NameServers: []string{s.cluster.Proxy().Addr()}}
		java := must(official(ctx, peer.Java5).StartProducer(ctx, proxy, peer.ProducerConfig{Group: unique("java")}))
		DeferCleanup(java.Close)
		// The proxy asks a group only if it has sent since its first heartbeat.
		Eventually(ctx, func() []peer.Received {
			must(java.SendInTransaction(ctx, peer.Message{Topic: s.topic, Body: m.Body}, peer.Commit))
			return java.Checked()
		}).WithPolling(time.Second).ShouldNot(BeEmpty())
		Expect(s.stored(ctx)).To(HaveEach(HaveField("ID", tx.ID)))
	})
})
