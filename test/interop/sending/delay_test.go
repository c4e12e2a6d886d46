package sending_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = onOpen("a message with a delay level", func(s *stage) {
	It("arrives after that delay, even from the middle of a burst", patience, func(ctx SpecContext) {
		messages := s.orders(50)
		messages[25].DelayLevel = 1
		due := time.Now().Add(time.Second).Truncate(time.Millisecond)
		sent := sendBatched(ctx, s.producer(), messages)
		Expect(sent[25].result.Offset).To(BeEquivalentTo(-1))
		s.expectRead(ctx, sent...)
		Expect(s.stored(ctx)).To(ContainElement(storedFrom(sent[25], due)))
	})

	It("arrives with the most properties that it may have", patience, func(ctx SpecContext) {
		s.topic = longest(s.topic)
		p := s.producer()
		s.expectRead(ctx, s.sendFullest(func(m *producer.Message) (producer.Result, error) {
			m.DelayLevel = 1
			return p.Send(ctx, m)
		}))
	})
})

var _ = on(setup{version: rocketmq.V4}, "which has no timers,", func(s *stage) {
	It("a timed message is refused unsent, even as the first send", patience, func(ctx SpecContext) {
		p := s.producer()
		_, err := p.Send(ctx, s.timed(0, time.Hour))
		Expect(err).To(MatchError(producer.ErrUnsupported))
		Expect(producer.MaybeDelivered(err)).To(BeFalse())
		Expect(s.producer().SendOneway(ctx, s.timed(1, time.Hour))).To(MatchError(producer.ErrUnsupported))
		s.expectRead(ctx, send(ctx, p, s.order(2)))
	})

	It("a recall is unsupported", patience, func(ctx SpecContext) {
		handle := fmt.Appendf(nil, "v1 %s broker-a %d 7F00000100016F94FA3E0000", s.topic, time.Now().Add(time.Hour).UnixMilli())
		Expect(s.producer().Recall(ctx, base64.URLEncoding.EncodeToString(handle))).To(MatchError(producer.ErrUnsupported))
	})
})

var _ = on(setup{version: rocketmq.V5}, "a timed message", func(s *stage) {
	It("arrives at its time, unless another producer recalls it", patience, func(ctx SpecContext) {
		s.expectTimersAndRecall(ctx, s.producer(), s.producer())
	})

	It("arrives with the most properties that it may have", patience, func(ctx SpecContext) {
		s.topic = longest(s.topic)
		p := s.producer()
		s.expectRead(ctx, s.sendFullest(func(m *producer.Message) (producer.Result, error) {
			m.DeliverAt = time.Now().Add(2 * time.Second)
			return p.Send(ctx, m)
		}))
	})

	It("arrives at once if its time is past", patience, func(ctx SpecContext) {
		s.expectRead(ctx, send(ctx, s.producer(), s.timed(0, -time.Hour)))
	})

	It("fails for good if its time is beyond the broker's limit", patience, func(ctx SpecContext) {
		result, err := s.producer().Send(ctx, s.timed(0, 30*24*time.Hour))
		Expect(brokerCode(err)).To(Equal(messageIllegal))
		Expect(result.Attempts).To(Equal(1))
		Expect(producer.MaybeDelivered(err)).To(BeFalse())
	})
})

var _ = on(setup{version: rocketmq.V5, guarded: true}, "a broker that has recall turned off", func(s *stage) {
	It("refuses it without casting doubt on the credentials", patience, func(ctx SpecContext) {
		p := s.producer()
		err := p.Recall(ctx, send(ctx, p, s.timed(0, time.Hour)).result.RecallHandle)
		Expect(brokerCode(err)).To(Equal(noPermission))
		Expect(err).NotTo(MatchError(producer.ErrUnauthorized))
	})
})

func (s *stage) timed(n int, delay time.Duration) *producer.Message {
	m := s.order(n)
	m.DeliverAt = time.Now().Add(delay)
	return m
}

// expectTimersAndRecall sends two timed messages and recalls the earlier, which would therefore
// have arrived by the time that the later one does.
func (s *stage) expectTimersAndRecall(ctx context.Context, sender, recaller *producer.Producer) {
	GinkgoHelper()
	// A first recall loads the broker's classes and the route while there is no hurry.
	Expect(recaller.Recall(ctx, send(ctx, sender, s.timed(0, time.Hour)).result.RecallHandle)).To(Succeed())

	recalled, kept := s.timed(1, 4*time.Second), s.timed(2, 5*time.Second)
	recalled.ShardingKey, kept.ShardingKey = "one queue", "one queue"
	Expect(recaller.Recall(ctx, send(ctx, sender, recalled).result.RecallHandle)).To(Succeed())
	sent := send(ctx, sender, kept)
	Expect(sent.result.Offset).To(BeEquivalentTo(-1))
	s.expectRead(ctx, sent)
	Expect(s.stored(ctx)).To(ConsistOf(storedFrom(sent, kept.DeliverAt.Truncate(time.Millisecond))))
}

// storedFrom matches the message of r if it reached its queue no earlier than due.
func storedFrom(r receipt, due time.Time) OmegaMatcher {
	return And(HaveField("ID", r.result.ID), HaveField("StoredAt", BeTemporally(">=", due)))
}
