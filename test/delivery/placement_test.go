package delivery_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

var _ = DescribeTableSubtree("A message sent", func(via mode) {
	var (
		c cluster
		p *producer.Producer
	)
	BeforeEach(func() {
		c = startCluster(2)
		p = c.coldProducer(patient())
	})
	// landing sends m, and returns the queue that got it.
	landing := func(ctx context.Context, m *producer.Message) route.Queue {
		GinkgoHelper()
		n := c.stored() + 1
		Expect(via(ctx, p, m)).Error().NotTo(HaveOccurred())
		messages, err := c.WaitMessages(ctx, topic, n)
		Expect(err).NotTo(HaveOccurred())
		return queueOf(messages[n-1])
	}

	It("goes to the queue that it names", limit, func(ctx SpecContext) {
		for _, q := range queuesOf(ctx, p) {
			m := order(1)
			m.Queue = &q
			Expect(landing(ctx, m)).To(Equal(q))
		}
	})

	It("goes where its selector says, which is asked once, on a cold route or a known one", limit, func(ctx SpecContext) {
		var calls atomic.Int32
		m := order(1)
		m.Select = func(queues []route.Queue) (route.Queue, error) {
			return queues[len(queues)-int(calls.Add(1))], nil
		}
		Expect(landing(ctx, m)).To(Equal(route.Queue{Topic: topic, Broker: "broker-b", ID: 3}))
		Expect(landing(ctx, m)).To(Equal(route.Queue{Topic: topic, Broker: "broker-b", ID: 2}))
		Expect(calls.Load()).To(BeEquivalentTo(2))
	})

	It("fails with its selector's error, on a cold route or a known one", limit, func(ctx SpecContext) {
		undecided := errors.New("no queue suits")
		m := order(1)
		m.Select = func([]route.Queue) (route.Queue, error) { return route.Queue{}, undecided }
		for range 2 {
			Expect(errorOf(via(ctx, p, m))).To(And(MatchError(undecided), beUndelivered()))
		}
	})

	It("goes where Java puts its sharding key", limit, func(ctx SpecContext) {
		Expect(landing(ctx, keyed("a", order(1)))).To(Equal(route.Queue{Topic: topic, Broker: "broker-a", ID: 1}))
		Expect(landing(ctx, keyed("42", order(2)))).To(Equal(route.Queue{Topic: topic, Broker: "broker-b", ID: 2}))
	})

	It("fails if the route lacks the queue that it names", limit, func(ctx SpecContext) {
		m := order(1)
		m.Queue = &route.Queue{Broker: "broker-a", ID: queuesPerBroker}
		Expect(errorOf(via(ctx, p, m))).To(And(MatchError(producer.ErrNoRoute), beUndelivered()))
	})

	It("fails when its own time-out ends", limit, func(ctx SpecContext) {
		c.NameServer(0).Freeze()
		Expect(errorOf(via(ctx, p, within(brief, order(1))))).To(And(MatchError(context.DeadlineExceeded), beUndelivered()))
		Expect(p.Stats().Failed).To(BeEquivalentTo(1))
	})

	It("passes over a broker that refuses connections", limit, func(ctx SpecContext) {
		c.a.Kill()
		for n := range 2 * queuesPerBroker {
			Expect(landing(ctx, order(n)).Broker).To(Equal("broker-b"))
		}
	})

	It("is left unchanged, and can be sent again", limit, func(ctx SpecContext) {
		build := func() *producer.Message {
			return &producer.Message{
				Topic: topic, Body: slices.Repeat([]byte("compress me "), 1000), Tag: "paid", Keys: []string{"b", "a"},
				Properties: map[string]string{"region": "eu"}, Queue: &route.Queue{Broker: "broker-a"},
			}
		}
		m := build()
		landing(ctx, m)
		landing(ctx, m)
		Expect(m).To(Equal(build()))
		stored := c.Messages(topic)
		Expect(stored).To(HaveEach(HaveField("Body", m.Body)))
		Expect(stored[0].ID).NotTo(Equal(stored[1].ID))
	})

	It("is refused after Close", limit, func(ctx SpecContext) {
		Expect(p.Close(ctx)).To(Succeed())
		Expect(errorOf(via(ctx, p, order(1)))).To(And(MatchError(producer.ErrClosed), beUndelivered()))
	})
}, allModes())

var _ = Describe("Placement", func() {
	DescribeTable("gives healthy queues equal shares", func(ctx SpecContext, options ...producer.Option) {
		const total = 2000
		c := startCluster(1)
		p := c.producer(ctx, append(options, patient())...)
		l := newLedger()
		for n := 0; n < total; n += 20 {
			l.together(ctx, p, n, n+20)
		}
		shares := make(map[route.Queue]int)
		for _, m := range c.Messages(topic) {
			shares[queueOf(m)]++
		}
		Expect(slices.Collect(maps.Values(shares))).To(HaveEach(BeNumerically("~", total/queuesPerBroker, 40)))
	},
		Entry("with batching", limit),
		Entry("without batching", limit, producer.WithoutBatching()),
	)

	It("uses the queues of every broker", limit, func(ctx SpecContext) {
		p := startCluster(2).producer(ctx, patient())
		used := make(map[route.Queue]bool)
		Eventually(ctx, func() map[route.Queue]bool {
			used[send(ctx, p, order(1)).Queue] = true
			return used
		}).Should(HaveLen(2 * queuesPerBroker))
	})

	It("can follow the official Go client's hash", limit, func(ctx SpecContext) {
		p := startCluster(2).producer(ctx, patient(), producer.WithKeyHash(route.FNVHash))
		// FNV-1a of "a" is 0xe40c292c.
		Expect(send(ctx, p, keyed("a", order(1))).Queue).To(Equal(route.Queue{Topic: topic, Broker: "broker-b", ID: 0}))
	})

	It("finds a named queue that is newer than the route", limit, func(ctx SpecContext) {
		c := startCluster(1)
		p := c.producer(ctx, patient())
		send(ctx, p, order(1))
		Expect(c.CreateTopic(topic, 8)).To(Succeed())
		m := order(2)
		m.Queue = &route.Queue{Broker: "broker-a", ID: 7}
		Expect(send(ctx, p, m).Queue.ID).To(Equal(7))
	})

	It("sends the sharding key as a property only to FIFO topics", limit, func(ctx SpecContext) {
		c := startCluster(1, embedded.WithTopic("fifo", 1))
		p := c.producer(ctx, patient(), producer.WithFIFOTopics("fifo"))
		m := keyed("k", order(1))
		send(ctx, p, m)
		m.Topic = "fifo"
		send(ctx, p, m)
		Expect(c.Messages(topic)[0].Properties).NotTo(HaveKey("__SHARDINGKEY"))
		Expect(c.Messages("fifo")[0].Properties).To(HaveKeyWithValue("__SHARDINGKEY", "k"))
	})

	It("creates an unknown topic", limit, func(ctx SpecContext) {
		c := startCluster(1)
		send(ctx, c.coldProducer(patient()), &producer.Message{Topic: "novel", Body: []byte("x")})
		Expect(c.Messages("novel")).To(HaveLen(1))
	})

	It("reports a topic whose brokers are all read-only", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.SetReadOnly(true)
		p := c.coldProducer()
		Expect(queuesOf(ctx, p)).To(BeEmpty())
		Expect(errorOf(p.Send(ctx, within(brief, order(1))))).To(And(MatchError(producer.ErrNoRoute), beUndelivered()))
		Expect(p.Ping(ctx, topic)).To(MatchError(producer.ErrNoRoute))
	})

	It("serves 1,000 concurrent first sends with at most 3 look-ups and 10 connections", limit, func(ctx SpecContext) {
		c := startCluster(2)
		ns := c.NameServer(0)
		ofBrokers := ns.AcceptedConnections()
		l := newLedger()
		l.together(ctx, c.coldProducer(patient()), 0, 1000)

		Expect(ns.RequestCount(nameserver.Lookups)).To(BeNumerically("<=", 3))
		Expect(ns.AcceptedConnections() - ofBrokers + c.a.AcceptedConnections() + c.b.AcceptedConnections()).To(BeNumerically("<=", 10))
		l.expectDelivered(c, 1000)
	})
})

var _ = Describe("Batching", func() {
	It("lets messages that wait leave together, each with its own result", limit, func(ctx SpecContext) {
		c := startCluster(1)
		p := c.producer(ctx, patient())
		l := newLedger()
		c.a.Freeze()
		l.flood(ctx, p, 0, 1000, order)
		c.a.Thaw()
		Expect(p.Flush(ctx)).To(Succeed())
		l.expectDelivered(c, 1000)
		Expect(c.requests()).To(BeNumerically("<", 20))
	})

	It("can be turned off", limit, func(ctx SpecContext) {
		c := startCluster(1)
		p := c.producer(ctx, patient(), producer.WithoutBatching())
		newLedger().flood(ctx, p, 0, 100, order)
		Expect(p.Flush(ctx)).To(Succeed())
		Expect(c.requests()).To(Equal(100))
	})

	DescribeTable("fails only the oversized message at a broker whose limit is below ours",
		func(ctx SpecContext, version broker.Version, key string) {
			c := startCluster(1, embedded.WithBrokerOptions(broker.WithVersion(version)))
			c.a.Inject(broker.SizeLimit(1000))
			p := c.producer(ctx, patient())
			l := newLedger()
			message := func(n int) *producer.Message { return keyed(key, order(n)) }

			c.a.Freeze()
			l.flood(ctx, p, 0, 100, message)
			oversized := future(ctx, p, keyed(key, &producer.Message{Topic: topic, Body: make([]byte, 2000)}))
			l.flood(ctx, p, 100, 200, message)
			c.a.Thaw()

			Expect(p.Flush(ctx)).To(Succeed())
			Expect(errorOf(oversized.Wait(ctx))).To(And(haveCode(broker.MessageIllegal), beUndelivered()))
			l.expectDelivered(c, 200)
			Expect(c.stored()).To(Equal(200))
			if key != "" {
				expectSame(c.numbers(), upTo(200))
			}
		},
		Entry("on 4.9", limit, broker.Version4, ""),
		Entry("on 5.x", limit, broker.Version5, ""),
		Entry("and keeps a key's order", limit, broker.Version5, "k"),
	)
})
