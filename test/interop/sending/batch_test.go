package sending_test

import (
	"cmp"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = onOpen("an explicit batch", func(s *stage) {
	It("creates its topic, and lands at consecutive offsets of one queue", patience, func(ctx SpecContext) {
		s.topic = unique("new")
		sent := sendBatch(ctx, s.producer(), s.orders(100))
		s.expectRead(ctx, sent...)
		for i, r := range sent {
			Expect(r.result.Queue).To(Equal(sent[0].result.Queue))
			Expect(r.result.Offset).To(BeEquivalentTo(i))
		}
	})

	It("is stored whole with the most properties that it may have", patience, func(ctx SpecContext) {
		messages := s.orders(200)
		for i := range messages {
			messages[i] = s.withProperties(i, 16_000)
		}
		s.expectRead(ctx, sendBatch(ctx, s.producer(), messages)...)
	})

	It("is stored whole with the most messages that it may have", patience, func(ctx SpecContext) {
		messages := s.orders(32_767)
		for i := range messages {
			messages[i] = s.withProperties(i, 65)
		}
		sent := sendBatch(ctx, s.producer(), messages)
		expectSame(s.read(ctx, peer.Go, len(sent)), sent...)
	})
})

var _ = onOpen("an automatic batch", func(s *stage) {
	It("gives consumers the same properties as a message sent alone", patience, func(ctx SpecContext) {
		p := s.producer()
		sent := append(sendBatched(ctx, p, s.orders(100)), send(ctx, p, s.order(100)))
		names := map[string][]string{}
		for _, m := range s.read(ctx, s.java(), len(sent)) {
			if s.version == rocketmq.V5 { // Its broker adds these to single messages only.
				for _, name := range []string{"CLUSTER", "MSG_REGION", "TRACE_ON"} {
					delete(m.Properties, name)
				}
			}
			names[m.ID] = slices.Sorted(maps.Keys(m.Properties))
		}
		Expect(slices.Collect(maps.Values(names))).To(HaveEach(names[sent[100].result.ID]))
	})

	It("is filtered by each message's own tag", patience, func(ctx SpecContext) {
		sent := sendBatched(ctx, s.producer(), s.orders(90))
		shipped := slices.DeleteFunc(sent, func(r receipt) bool { return r.message.Tag != "已发货" })
		consumer := s.consume(ctx, s.java(), peer.ConsumerConfig{Tags: "已发货"})
		Eventually(ctx, consumer.Received).Should(HaveLen(30))
		expectSame(consumer.Received(), shipped...)
	})

	It("is indexed by each message's own keys", patience, func(ctx SpecContext) {
		wanted := sendBatched(ctx, s.producer(), s.orders(90))[47]
		Eventually(ctx, s.inspector(ctx).Query).WithArguments(s.target, s.topic, "客户-47").
			Should(ConsistOf(HaveField("ID", wanted.result.ID)))
	})
})

var _ = onGuarded("a broker with a small size limit", func(s *stage) {
	It("stores every message of an automatic batch but the one that is too large alone", patience, func(ctx SpecContext) {
		const oversized = 150
		messages := s.orders(300)
		for i, m := range messages {
			m.Body = noise(i, 2000)
		}
		messages[oversized].Body = noise(oversized, 2*guardedMaxMessageSize)
		sent, errs := burst(ctx, s.producer(), messages)
		Expect(brokerCode(errs[oversized])).To(Equal(messageIllegal))
		Expect(cmp.Or(slices.Delete(errs, oversized, oversized+1)...)).To(Succeed())
		s.expectRead(ctx, slices.Delete(sent, oversized, oversized+1)...)
	})

	It("stores none of an explicit batch that is too large", patience, func(ctx SpecContext) {
		messages := s.orders(100)
		for i, m := range messages {
			m.Body = noise(i, 2000)
		}
		p := s.producer()
		_, err := p.SendBatch(ctx, messages)
		Expect(err).To(HaveOccurred())
		Expect(producer.MaybeDelivered(err)).To(BeFalse(), "%v", err)
		s.expectRead(ctx, send(ctx, p, s.order(100)))
	})
})
