package sending_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = onOpen("a producer with a namespace", func(s *stage) {
	const namespace = "tenant"

	BeforeEach(func(ctx SpecContext) {
		Expect(s.cluster.CreateTopic(ctx, namespace+"%"+s.topic, 2)).To(Succeed())
	}, startPatience)

	It("reaches the official consumers of that namespace alone", patience, func(ctx SpecContext) {
		sent := sendBatched(ctx, s.producer(producer.WithNamespace(namespace)), s.orders(20))
		Expect(sent[0].result.Queue.Topic).To(Equal(s.topic))
		s.target.Namespace = namespace
		for _, kind := range s.consumers() {
			consumer := s.consume(ctx, kind, peer.ConsumerConfig{})
			Eventually(ctx, consumer.Received).Should(HaveLen(len(sent)))
			received := consumer.Received()
			for i := range received { // The Go consumer leaves the prefix on.
				received[i].Topic = strings.TrimPrefix(received[i].Topic, namespace+"%")
			}
			expectSame(received, sent...)
		}
		Expect(s.count(ctx)).To(BeZero())
	})

	It("is asked about its transactions under their plain topic", patience, func(ctx SpecContext) {
		plain, asked := s.topic, make(chan string, 1000)
		check := func(_ context.Context, m *producer.Message) (producer.Decision, error) {
			asked <- m.Topic
			return producer.Commit, nil
		}
		p := s.producer(producer.WithNamespace(namespace), producer.WithGroup(plain), producer.WithTransactionChecker(check, plain))
		sent := transact(ctx, p, s.order(0), producer.Unknown)
		Eventually(ctx, asked).Should(Receive(Equal(plain)))
		s.topic = namespace + "%" + plain
		Eventually(ctx, s.stored).Should(ContainElement(HaveField("ID", sent.result.ID)))
	})
})

var _ = on(setup{version: rocketmq.V5}, "a producer with a namespace", func(s *stage) {
	It("recalls what it sent", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithNamespace("tenant"))
		Expect(s.cluster.CreateTopic(ctx, "tenant%"+s.topic, 1)).To(Succeed())
		Expect(p.Recall(ctx, send(ctx, p, s.timed(0, time.Hour)).result.RecallHandle)).To(Succeed())
	})
})

// Apache's servers ignore this kind of namespace, but its fields are part of each signature.
var _ = onGuarded("a producer with a v2 namespace", func(s *stage) {
	It("signs it, and leaves the topic's name as it is", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithNamespaceV2("tenant"))
		s.expectRead(ctx, append(sendBatched(ctx, p, s.orders(20)), transact(ctx, p, s.order(20), producer.Commit))...)
	})
})
