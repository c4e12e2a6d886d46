package sending_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

var _ = onOpen("a request", func(s *stage) {
	for _, kind := range s.consumers() {
		It("is answered by the "+string(kind)+" consumer, straight after start and after a reconnect", patience, func(ctx SpecContext) {
			s.consume(ctx, kind, peer.ConsumerConfig{ReplyPrefix: replyPrefix})
			var cables cables
			p := s.producer(producer.WithDialer(cables.dial))
			// Requests and replies each rotate over both brokers, and large ones are compressed.
			for i := range 8 {
				s.expectReply(ctx, p, prose(i, 1<<(2*i)))
			}
			cables.cut()
			for i := range 8 {
				s.expectReply(ctx, p, prose(i, 10))
			}
		})
	}

	It("that nobody answers ends with its budget, and may have been delivered", patience, func(ctx SpecContext) {
		p := s.producer()
		send(ctx, p, s.order(0))
		m := s.order(1)
		m.Timeout = time.Second
		_, err := p.Request(ctx, m)
		Expect(err).To(MatchError(context.DeadlineExceeded))
		Expect(producer.MaybeDelivered(err)).To(BeTrue())
	})
})

const replyPrefix = "re: "

func (s *stage) expectReply(ctx context.Context, p *producer.Producer, body []byte) {
	GinkgoHelper()
	reply := must(p.Request(ctx, &producer.Message{Topic: s.topic, Body: body}))
	Expect(digest(reply.Body)).To(Equal(digest(slices.Concat([]byte(replyPrefix), body))))
}
