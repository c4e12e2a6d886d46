package features_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func inAnHour(m *producer.Message) *producer.Message {
	m.DeliverAt = time.Now().Add(time.Hour)
	return m
}

var _ = DescribeTableSubtree("A delay level", func(v broker.Version) {
	It("holds a message back, even among others that are batched", func(ctx SpecContext) {
		cluster := startCluster(version(v))
		p := newProducer(cluster)
		tenMinutes := func(m *producer.Message) { m.DelayLevel = 14 }
		Expect(send(ctx, p, with(order("late"), tenMinutes))).To(And(HaveField("Offset", int64(-1)), HaveField("RecallHandle", "")))

		var mixed []*producer.Message
		for range 50 {
			mixed = append(mixed, order("now"), with(order("late"), tenMinutes))
		}
		Expect(sendTogether(ctx, cluster, p, mixed)).To(HaveEach(Succeed()))

		cluster.Advance(8 * time.Minute)
		Expect(bodies(cluster.Messages("orders"))).To(And(HaveLen(50), HaveEach("now")))
		cluster.Advance(2 * time.Minute)
		Expect(cluster.MessageCount("orders")).To(Equal(101))
	}, inTime)
}, bothVersions)

var _ = Describe("A timer", func() {
	It("holds a message back until its time", func(ctx SpecContext) {
		cluster := startCluster()
		result := send(ctx, newProducer(cluster), inAnHour(order("a")))
		Expect(result.Offset).To(BeEquivalentTo(-1))

		cluster.Advance(58 * time.Minute)
		Expect(cluster.Messages("orders")).To(BeEmpty())
		cluster.Advance(2 * time.Minute)
		Expect(cluster.Messages("orders")).To(ConsistOf(HaveField("ID", result.ID)))
	}, inTime)

	It("delivers at once when its time is past", func(ctx SpecContext) {
		cluster := startCluster()
		send(ctx, newProducer(cluster), with(order("a"), func(m *producer.Message) { m.DeliverAt = time.Now().Add(-time.Hour) }))
		Expect(cluster.Messages("orders")).To(HaveLen(1))
	}, inTime)

	It("is refused with the broker's reason when it is too far ahead", func(ctx SpecContext) {
		m := with(order("a"), func(m *producer.Message) { m.DeliverAt = time.Now().AddDate(0, 1, 0) })
		Expect(errorOf(newProducer(startCluster()).Send(ctx, m))).To(beRefusedWith(broker.MessageIllegal))
	}, inTime)

	DescribeTable("never reaches a 4.9 broker, which would deliver it at once, even as the first send",
		func(ctx SpecContext, mode producer.Mode, key string) {
			cluster := startCluster(version(broker.Version4))
			m := with(inAnHour(order("a")), func(m *producer.Message) { m.ShardingKey = key })
			err := sendBy(ctx, mode, newProducer(cluster), m)
			Expect(err).To(MatchError(producer.ErrUnsupported))
			Expect(producer.MaybeDelivered(err)).To(BeFalse())
			Expect(cluster.Broker("broker-a").RequestCount(broker.Sends)).To(BeZero())
		},
		Entry("sync", inTime, producer.ModeSync, ""),
		Entry("async", inTime, producer.ModeAsync, ""),
		Entry("oneway", inTime, producer.ModeOneway, ""),
		Entry("pinned", inTime, producer.ModeSync, "customer-7"),
	)

	It("is sent although the first heartbeat, which tells the version, gets no answer", func(ctx SpecContext) {
		cluster := startCluster()
		cluster.Broker("broker-a").Inject(broker.LoseConnection().On(broker.Heartbeats).Times(1))
		send(ctx, newProducer(cluster), inAnHour(order("a")))
	}, inTime)

	It("goes to the 5.x brokers of a cluster that is half upgraded", func(ctx SpecContext) {
		cluster := startCluster(version(broker.Version4))
		upgraded, err := cluster.AddBroker(broker.WithVersion(broker.Version5))
		Expect(err).NotTo(HaveOccurred())
		p := newProducer(cluster)
		for range 10 {
			Expect(send(ctx, p, inAnHour(order("a"))).Queue.Broker).To(Equal(upgraded.Name()))
		}
		Expect(cluster.Messages("orders")).To(BeEmpty())
	}, inTime)
})

var _ = Describe("A recall", func() {
	var (
		cluster *embedded.Cluster
		p       *producer.Producer
		handle  string
	)
	BeforeEach(func(ctx SpecContext) {
		cluster = startCluster(embedded.WithBrokers(2))
		p = newProducer(cluster)
		handle = send(ctx, p, inAnHour(order("recalled"))).RecallHandle
	}, NodeTimeout(time.Minute))

	It("withdraws only its message, from any producer, and may be repeated", func(ctx SpecContext) {
		send(ctx, p, inAnHour(order("kept")))
		other := newProducer(cluster, producer.WithGroup("support"))
		Expect(other.Recall(ctx, handle)).To(Succeed())
		Expect(other.Recall(ctx, " "+handle+"\r\n")).To(Succeed())

		cluster.Advance(time.Hour)
		Expect(bodies(cluster.Messages("orders"))).To(ConsistOf("kept"))
	}, inTime)

	It("is refused once the message is delivered", func(ctx SpecContext) {
		cluster.Advance(time.Hour)
		Expect(p.Recall(ctx, handle)).To(beRefusedWith(604))
	}, inTime)

	It("is unsupported by 4.9", func(ctx SpecContext) {
		old := startCluster(version(broker.Version4), embedded.WithBrokers(2))
		Expect(newProducer(old).Recall(ctx, handle)).To(MatchError(producer.ErrUnsupported))
	}, inTime)

	It("names its broker when that has left the route", func(ctx SpecContext) {
		elsewhere := startCluster(embedded.WithBrokerOptions(broker.WithName("broker-z")))
		Expect(newProducer(elsewhere).Recall(ctx, handle)).To(failWith(producer.ErrNoRoute, "has no broker"))
	}, inTime)

	It("fails on a closed producer", func(ctx SpecContext) {
		Expect(p.Close(ctx)).To(Succeed())
		Expect(p.Recall(ctx, handle)).To(MatchError(producer.ErrClosed))
	}, inTime)

	It("says so when Close cuts it short", func(ctx SpecContext) {
		for _, b := range cluster.Brokers() {
			b.Inject(broker.LoseReply().On(broker.Recalls))
		}
		recalled := make(chan error, 1)
		go func() { recalled <- p.Recall(ctx, handle) }()
		Eventually(ctx, func() int {
			return cluster.Broker("broker-a").RequestCount(broker.Recalls) + cluster.Broker("broker-b").RequestCount(broker.Recalls)
		}).Should(Equal(1))

		Expect(p.Close(ctx)).To(Succeed())
		Eventually(ctx, recalled).Should(Receive(MatchError(producer.ErrClosed)))
	}, inTime)

	DescribeTable("says that it has no handle",
		func(ctx SpecContext, text string) {
			Expect(p.Recall(ctx, text)).To(failWith(producer.ErrInvalidMessage, "handle"))
		},
		Entry("given nothing", inTime, ""),
		Entry("given a message's id", inTime, "77936D1D6A980F72B7A2823848B40000"),
	)
})
