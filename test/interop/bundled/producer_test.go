package bundled_test

import (
	"bytes"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

func (s *stage) describeProducer() {
	var producer peer.Producer

	BeforeEach(func(ctx SpecContext) { producer = s.producer(ctx) })

	DescribeTable("has its messages stored where they were acknowledged", func(ctx SpecContext, mode peer.SendMode) {
		m := peer.Message{
			Topic: topic, Body: bytes.Repeat([]byte("订单"), 1000), Tag: "paid", Keys: []string{"a", "b"}, Flag: 7,
			Properties: map[string]string{"city": "Zürich"},
		}
		intact := And(HaveField("Body", m.Body), HaveField("Tag", m.Tag), HaveField("Keys", m.Keys),
			HaveField("Flag", m.Flag), HaveField("Properties", HaveKeyWithValue("city", "Zürich")))

		sent, err := producer.Send(ctx, mode, m, m, m)
		Expect(err).NotTo(HaveOccurred())
		Expect(sent).To(HaveLen(3))

		read, err := s.client.ReadAll(ctx, s.target, topic)
		Expect(err).NotTo(HaveOccurred())
		Expect(read).To(And(HaveLen(3), HaveEach(intact)))
		Expect(s.stored()).To(And(HaveLen(3), HaveEach(intact), HaveEach(HaveField("Compressed", mode != peer.Batch))))
		for _, receipt := range sent {
			placed := And(HaveField("Offset", receipt.Offset), HaveField("OffsetID", receipt.OffsetID))
			Expect(read).To(ContainElement(And(placed, HaveField("Queue", receipt.Queue))))
			Expect(s.stored()).To(ContainElement(And(placed, HaveField("Broker", receipt.Queue.Broker), HaveField("QueueID", receipt.Queue.ID))))
		}
	},
		Entry("one by one", patience, peer.Sync),
		Entry("with callbacks", patience, peer.Async),
		Entry("in a batch", patience, peer.Batch),
	)

	It("has oneway messages stored", patience, func(ctx SpecContext) {
		messages := numbered("oneway", 3)
		Expect(producer.Send(ctx, peer.Oneway, messages...)).To(BeEmpty())
		Expect(s.cluster.WaitMessages(ctx, topic, 3)).To(ConsistOf(copiesOf(messages)))
	})

	It("creates a topic by sending to it", patience, func(ctx SpecContext) {
		Expect(producer.Send(ctx, peer.Sync, peer.Message{Topic: "fresh", Body: []byte("first")})).To(HaveLen(1))
		Eventually(ctx, s.admin().Route).WithArguments("fresh").Should(ConsistOf(HaveField("Queues", 4)))
		Expect(s.client.ReadAll(ctx, s.target, "fresh")).To(ConsistOf(withBody("first")))
	})

	It("has a message delayed by two hours until the clock gets there", patience, func(ctx SpecContext) {
		m := text("late")
		m.DelayLevel = 18
		Expect(producer.Send(ctx, peer.Sync, m)).To(HaveLen(1))

		s.cluster.Advance(time.Hour)
		Expect(s.client.ReadAll(ctx, s.target, topic)).To(BeEmpty())
		s.cluster.Advance(time.Hour)
		Expect(s.client.ReadAll(ctx, s.target, topic)).To(ConsistOf(withBody("late")))
	})

	if s.version == broker.Version5 {
		It("has a timed message held until its time", patience, func(ctx SpecContext) {
			m := text("timed")
			m.DeliverAt = s.cluster.Now().Add(24 * time.Hour)
			Expect(producer.Send(ctx, peer.Sync, m)).To(HaveLen(1))

			s.cluster.Advance(23 * time.Hour)
			Expect(s.client.ReadAll(ctx, s.target, topic)).To(BeEmpty())
			s.cluster.Advance(time.Hour)
			Expect(s.client.ReadAll(ctx, s.target, topic)).To(ConsistOf(withBody("timed")))
		})
	}

	It("commits, rolls back, and is asked about what it left open", patience, func(ctx SpecContext) {
		for _, decision := range []peer.Decision{peer.Rollback, peer.Commit, peer.Unknown} {
			Expect(producer.SendInTransaction(ctx, text(string(decision)), decision)).Error().NotTo(HaveOccurred())
		}
		Eventually(ctx, s.stored).Should(ContainElement(withBody("COMMIT")))

		// A broker can ask only once the producer's heartbeat has reached it.
		Eventually(ctx, func() []peer.Received {
			s.cluster.Advance(time.Second)
			return producer.Checked()
		}).WithPolling(100 * time.Millisecond).Should(ContainElement(withBody("UNKNOWN")))
		Eventually(ctx, s.stored).Should(ConsistOf(withBody("COMMIT"), withBody("UNKNOWN")))
	})

	It("gets a reply to a request", patience, func(ctx SpecContext) {
		s.consumer(ctx, peer.ConsumerConfig{ReplyPrefix: "re: "})
		Expect(producer.Request(ctx, text("hello"), 60*time.Second)).To(withBody("re: hello"))
	})

	It("turns to the other broker when one is killed", patience, func(ctx SpecContext) {
		Expect(producer.Send(ctx, peer.Sync, text("first"))).To(HaveLen(1)) // Its route now holds both brokers.
		s.cluster.Broker("broker-a").Kill()
		Expect(producer.Send(ctx, peer.Sync, numbered("", 4)...)).To(HaveEach(HaveField("Queue.Broker", "broker-b")))
	})

	It("is told of an injected refusal", patience, func(ctx SpecContext) {
		for _, b := range s.cluster.Brokers() {
			b.Inject(broker.AnswerWith(broker.MessageIllegal, "not today"))
		}
		Expect(producer.Send(ctx, peer.Sync, text("refused"))).Error().To(MatchError(ContainSubstring("not today")))
		Expect(s.stored()).To(BeEmpty())
	})
}
