package features_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("A namespace", func() {
	var (
		cluster *embedded.Cluster
		blue    = producer.WithNamespace("blue")
	)
	BeforeEach(func() { cluster = startCluster(embedded.WithTopic("blue%orders", 1)) })

	It("prefixes topic and group on the wire, and nowhere that the caller sees", func(ctx SpecContext) {
		wire, m := &relay{}, order("a")
		p := newProducer(cluster, blue, producer.WithGroup("checkout"), wire.option())
		Expect(send(ctx, p, m).Queue.Topic).To(Equal("orders"))
		Expect(m).To(Equal(order("a")))
		Expect(p.Queues(ctx, "orders")).To(ConsistOf(HaveField("Topic", "orders")))

		Expect(wire.requests(codeSend)[0].Fields).To(HaveKeyWithValue("a", "blue%checkout"))
		Expect(cluster.Messages("blue%orders")).To(ConsistOf(HaveField("Properties", HaveKeyWithValue("INSTANCE_ID", "blue"))))
		Expect(cluster.Messages("orders")).To(BeEmpty())
	}, inTime)

	DescribeTable("is placed as the Java client does",
		func(ctx SpecContext, topic, onWire string) {
			send(ctx, newProducer(cluster, blue), &producer.Message{Topic: topic, Body: []byte("a")})
			Expect(cluster.Messages(onWire)).To(HaveLen(1))
		},
		Entry("before a topic that its first send creates", inTime, "refunds", "blue%refunds"),
		Entry("not twice", inTime, "blue%orders", "blue%orders"),
		Entry("after the prefix of a dead-letter topic", inTime, "%DLQ%billing", "%DLQ%blue%billing"),
		Entry("not before a system topic", inTime, "RMQ_SYS_TRACE_TOPIC", "RMQ_SYS_TRACE_TOPIC"),
		Entry("up to the longest name", inTime, strings.Repeat("t", 122), "blue%"+strings.Repeat("t", 122)),
	)

	It("counts towards a topic's length", func(ctx SpecContext) {
		m := &producer.Message{Topic: strings.Repeat("t", 123), Body: []byte("a")}
		Expect(errorOf(newProducer(cluster, blue).Send(ctx, m))).To(failWith(producer.ErrInvalidMessage, "namespace", "128", "127"))
	}, inTime)

	It("covers batches, transactions and recalls", func(ctx SpecContext) {
		useEveryRequest(ctx, newProducer(cluster, blue))
		cluster.Advance(time.Hour)
		Expect(cluster.MessageCount("blue%orders")).To(Equal(3))
	}, inTime)

	It("covers checks, which see the plain topic", func(ctx SpecContext) {
		crashed := newProducer(cluster, blue, producer.WithGroup("checkout"))
		leaveUndecided(ctx, crashed, order("a"))
		Expect(crashed.Close(ctx)).To(Succeed())

		var topics journal[string]
		newProducer(cluster, blue, producer.WithGroup("checkout"), producer.WithTransactionChecker(
			func(_ context.Context, m *producer.Message) (producer.Decision, error) {
				topics.add(m.Topic)
				return producer.Commit, nil
			}, "orders"))
		awaitCommitByCheck(ctx, cluster, "blue%orders", "a")
		Expect(topics.all()).To(HaveEach("orders"))
	}, inTime)

	It("covers a request, whose reply may come through any broker", func(ctx SpecContext) {
		other, err := cluster.AddBroker()
		Expect(err).NotTo(HaveOccurred())
		other.DeleteTopic("blue%orders")
		Expect(other.CreateTopic("blue%DefaultCluster_REPLY_TOPIC", 1)).To(Succeed()) // where the namespace's consumers reply
		answered := ask(ctx, newProducer(cluster, blue, producer.WithoutTopicCreation()), order("price?"))
		deliver(other, replyTo(nthStored(ctx, cluster, "blue%orders", 1), "12.50"))
		Eventually(ctx, answered).Should(Receive(beTheReply("12.50")))
	}, inTime)

	It("of the second kind is a field of every request, and changes no name", func(ctx SpecContext) {
		wire := &relay{}
		useEveryRequest(ctx, newProducer(cluster, producer.WithNamespaceV2("blue"), wire.option()))
		Expect(wire.seen.all()).To(And(
			coverEveryRequest(),
			HaveEach(HaveField("Fields", And(HaveKeyWithValue("ns", "blue"), HaveKeyWithValue("nsd", "true")))),
		))
		Expect(cluster.MessageCount("orders")).To(Equal(3))
	}, inTime)
})
