package admin_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/broker"
)

// follow tails a topic from its end until the spec does, and returns once that has begun.
func (s *stage) follow(ctx context.Context, topic string) (bodies chan string, ended chan error) {
	GinkgoHelper()
	bodies, ended = make(chan string, 100), make(chan error, 1)
	notices := make(chan string, 100)
	config := admin.TailConfig{Follow: true, OnNotice: func(text string) { notices <- text }}
	client := s.admin
	go func() {
		ended <- client.Tail(ctx, topic, admin.Latest, config, func(m *admin.Message) error {
			bodies <- string(m.Body)
			return nil
		})
	}()
	Eventually(ctx, notices).Should(Receive())
	return bodies, ended
}

var _ = Describe("A tail that follows", func() {
	var s *stage
	BeforeEach(func() { s = newStage(broker.Version5) })

	It("misses nothing that is stored by a broker which was down when it began", inTime, func(ctx SpecContext) {
		s.send(ctx, b, "old")
		s.Broker(b).Kill()
		bodies, _ := s.follow(ctx, "orders")
		s.Advance(time.Second)
		Expect(s.Broker(b).Restart()).To(Succeed())
		s.enter("") // for a sender without a dead connection
		s.send(ctx, b, "new")
		var first string
		Eventually(ctx, bodies).Should(Receive(&first))
		Expect(first).To(Equal("new"))
	})

	DescribeTable("ends when the client is closed", func(ctx SpecContext, topic string) {
		_, ended := s.follow(ctx, topic)
		Expect(s.admin.Close()).To(Succeed())
		Eventually(ctx, ended).Should(Receive(MatchError(admin.ErrClosed)))
		Expect(s.admin.Topics(ctx)).Error().To(MatchError(admin.ErrClosed))
	},
		Entry("while it waits for messages", inTime, "orders"),
		Entry("while it waits for its topic", inTime, "refunds"),
	)
})
