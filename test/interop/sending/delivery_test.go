package sending_test

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

var _ = onOpen("a producer", func(s *stage) {
	DescribeTable("creates a topic, and delivers 10,000 messages of 1 byte to 1 MiB in mixed modes",
		func(ctx SpecContext, requests OmegaMatcher, options ...producer.Option) {
			s.topic = unique("new")
			p := s.producer(options...)
			sent := sendInMixedModes(ctx, p, s.variedOrders(10_000))
			Expect(p.Stats().Requests).To(requests)
			s.expectRead(ctx, sent...)
		},
		Entry("in automatic batches", patience, BeNumerically("<", 10_000)),
		Entry("one by one", patience, BeNumerically(">=", 10_000), producer.WithoutBatching()),
	)

	It("keeps each key's messages in order on one queue", patience, func(ctx SpecContext) {
		messages := s.orders(2000)
		for i, m := range messages {
			m.ShardingKey = "customer-" + strconv.Itoa(i%10)
		}
		sent := sendBatched(ctx, s.producer(), messages)
		expectSame(s.read(ctx, peer.Go, len(sent)), sent...)
		expectKeysInOrder(sent)
	})

	It("keeps an id that the caller gave", patience, func(ctx SpecContext) {
		m := s.order(0)
		m.ID = "outbox-17"
		sent := send(ctx, s.producer(), m)
		Expect(sent.result.ID).To(Equal(m.ID))
		s.expectRead(ctx, sent)
	})

	It("delivers a message that is at every limit at once", patience, func(ctx SpecContext) {
		s.topic = longest(s.topic)
		p, body := s.producer(), noise(0, 4<<20)
		s.expectRead(ctx, s.sendFullest(func(m *producer.Message) (producer.Result, error) {
			m.Body = body
			return p.Send(ctx, m)
		}))
	})

	It("leaves a topic uncreated when told to", patience, func(ctx SpecContext) {
		s.topic = unique("new")
		Expect(errorOf(s.producer(producer.WithoutTopicCreation()).Send(ctx, s.order(0)))).To(MatchError(producer.ErrTopicNotFound))
		Expect(s.cluster.Admin().Route(ctx, s.topic)).Error().To(HaveOccurred())
	})
})

var _ = onGuarded("a cluster that creates no topics", func(s *stage) {
	It("is reported as not having the topic", patience, func(ctx SpecContext) {
		s.topic = unique("new")
		_, err := s.producer().Send(ctx, s.order(0))
		Expect(err).To(MatchError(producer.ErrTopicNotFound))
		Expect(producer.MaybeDelivered(err)).To(BeFalse())
	})
})

// variedOrders are mostly small. Every power of two up to 1 MiB occurs with its neighbours, both
// compressible and not, and some messages have a sharding key.
func (s *stage) variedOrders(n int) []*producer.Message {
	var landmarks []int
	for size := 2; size <= 1<<20; size *= 2 {
		landmarks = append(landmarks, size-1, size, min(size+1, 1<<20))
	}
	messages := s.orders(n)
	for i, m := range messages {
		size := 1 + i*7%600
		if i%83 < 2 {
			size = landmarks[i/83%len(landmarks)]
		}
		if m.Body = prose(i, size); i%2 == 0 {
			m.Body = noise(i, size)
		}
		if i%7 == 0 {
			m.ShardingKey = "customer-" + strconv.Itoa(i%100)
		}
	}
	return messages
}

// sendInMixedModes has several goroutines send at once in each of the four modes.
func sendInMixedModes(ctx context.Context, p *producer.Producer, messages []*producer.Message) []receipt {
	GinkgoHelper()
	const senders = 16
	sent, errs := make([]receipt, len(messages)), make([]error, len(messages))
	refusals := make([]error, len(messages))
	futures := make([]*producer.Future, len(messages))
	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for i := sender; i < len(messages); i += senders {
				m := messages[i]
				sent[i].message = m
				switch sender % 4 {
				case 0:
					sent[i].result, errs[i] = p.Send(ctx, m)
				case 1:
					refusals[i] = p.SendAsync(ctx, m, func(r producer.Result, err error) { sent[i].result, errs[i] = r, err })
				case 2:
					futures[i], refusals[i] = p.SendFuture(ctx, m)
				case 3:
					refusals[i] = p.SendOneway(ctx, m)
				}
			}
		})
	}
	wg.Wait()
	Expect(cmp.Or(refusals...)).To(Succeed())
	Expect(p.Flush(ctx)).To(Succeed())
	for i, future := range futures {
		if future != nil {
			sent[i].result, errs[i] = future.Wait(ctx)
		}
	}
	Expect(cmp.Or(errs...)).To(Succeed())
	return sent
}

func expectKeysInOrder(sent []receipt) {
	GinkgoHelper()
	latest := map[string]producer.Result{}
	for _, r := range sent {
		if earlier, ok := latest[r.message.ShardingKey]; ok {
			Expect(r.result.Queue).To(Equal(earlier.Queue))
			Expect(r.result.Offset).To(BeNumerically(">", earlier.Offset))
		}
		latest[r.message.ShardingKey] = r.result
	}
}
