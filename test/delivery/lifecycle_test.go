package delivery_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

func countUndelivered(n int) OmegaMatcher {
	return WithTransform(func(err error) int {
		var undelivered *producer.UndeliveredError
		if !errors.As(err, &undelivered) {
			return 0
		}
		return undelivered.Count
	}, Equal(n))
}

func aside(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

var _ = Describe("Flush", func() {
	var (
		c cluster
		p *producer.Producer
	)
	BeforeEach(func(ctx SpecContext) {
		c = startCluster(2)
		p = c.producer(ctx, patient())
	})

	It("waits for callbacks too, within its context", limit, func(ctx SpecContext) {
		g := newGate()
		Expect(p.SendAsync(ctx, order(1), g.callback)).To(Succeed())
		Expect(p.Flush(briefly(ctx))).To(MatchError(context.DeadlineExceeded))
		g.open()
		Expect(p.Flush(ctx)).To(Succeed())
	})

	It("does not wait for messages accepted after it", limit, func(ctx SpecContext) {
		c.each(freeze)
		future(ctx, p, on(c.a, order(1)))
		flushed := aside(func() error { return p.Flush(ctx) })
		Consistently(flushed).ShouldNot(Receive())
		future(ctx, p, on(c.b, order(2)))
		c.a.Thaw()
		Eventually(ctx, flushed).Should(Receive(Succeed()))
	})

	It("counts, once, the failures that nobody was told of", limit, func(ctx SpecContext) {
		c.inject(broker.Answer(broker.MessageIllegal))
		for n := range 3 {
			Expect(p.SendAsync(ctx, order(n), nil)).To(Succeed())
		}
		newLedger().flood(ctx, p, 0, 2, order)
		future(ctx, p, order(1))
		Expect(p.Flush(ctx)).To(And(countUndelivered(3), haveCode(broker.MessageIllegal)))
		Expect(p.Flush(ctx)).To(Succeed())
	})
})

var _ = Describe("Close", func() {
	var (
		c cluster
		l *ledger
	)
	BeforeEach(func() { c, l = startCluster(2), newLedger() })

	It("straight after 10,000 async sends stores all and finishes every callback", limit, func(ctx SpecContext) {
		p := c.coldProducer(patient())
		l.flood(ctx, p, 0, 10_000, order)
		Expect(p.Close(ctx)).To(Succeed())
		l.expectDelivered(c, 10_000)
	})

	DescribeTable("straight after 10,000 oneway sends stores all", func(ctx SpecContext, options ...producer.Option) {
		p := c.coldProducer(append(options, patient())...)
		for n := range 10_000 {
			if err := p.SendOneway(ctx, order(n)); err != nil {
				Fail(err.Error())
			}
		}
		Expect(p.Close(ctx)).To(Succeed())
		expectSame(slices.Sorted(slices.Values(c.numbers())), upTo(10_000))
	},
		Entry("by default", limit),
		Entry("over several standard sockets", limit, producer.WithoutNetpoll(), producer.WithConnections(3, 3)),
	)

	It("with a short context reports each message that is left", limit, func(ctx SpecContext) {
		p := c.producer(ctx, patient())
		c.each(freeze)
		l.flood(ctx, p, 0, 10_000, order)
		for n := range 7 {
			Expect(p.SendAsync(ctx, order(10_000+n), nil)).To(Succeed())
		}
		Expect(p.Close(briefly(ctx))).To(And(MatchError(context.DeadlineExceeded), countUndelivered(7)))
		expectSame(slices.Sorted(slices.Values(l.reported())), upTo(10_000))
		Expect(l.outcomes).To(HaveEach(failWith(producer.ErrClosed)))

		c.each(thaw)
		Eventually(ctx, c.a.OpenConnections).Should(BeZero())
		Eventually(ctx, c.b.OpenConnections).Should(BeZero())
		for _, n := range c.numbers() {
			Expect(producer.MaybeDelivered(l.outcomes[n].Err)).To(BeTrue(), "message %d is stored", n)
		}
	})

	It("with a short context counts the oneway messages that were never written", limit, func(ctx SpecContext) {
		const beyondASocket = 15 << 20
		p := c.producer(ctx, patient(), producer.WithCompression(producer.NoCompression, 0), producer.WithMaxMessageSize(beyondASocket))
		c.each(freeze)
		Expect(p.SendOneway(ctx, noise(beyondASocket))).To(Succeed())
		unwritten := p.Stats().BufferedMessages
		Expect(unwritten).NotTo(BeZero())
		Expect(p.Close(ended())).To(And(MatchError(context.Canceled), countUndelivered(unwritten)))
	})

	It("releases sends that wait for an answer or for room", limit, func(ctx SpecContext) {
		p := c.producer(ctx, patient(), producer.WithBuffer(1, 1<<20))
		c.each(freeze)
		first, second := sendAside(ctx, p, order(1)), sendAside(ctx, p, order(2))
		Eventually(ctx, p.Stats).Should(HaveField("Requests", int64(1)))
		Expect(p.Close(ended())).To(MatchError(context.Canceled))
		Eventually(ctx, first).Should(Receive(failWith(producer.ErrClosed)))
		Eventually(ctx, second).Should(Receive(failWith(producer.ErrClosed)))
	})

	It("returns what it first did when called again", limit, func(ctx SpecContext) {
		p := c.producer(ctx, patient())
		c.inject(broker.Answer(broker.MessageIllegal))
		Expect(p.SendAsync(ctx, order(1), nil)).To(Succeed())
		err := p.Close(ctx)
		Expect(err).To(countUndelivered(1))
		Expect(p.Close(ended())).To(BeIdenticalTo(err))
	})

	It("is safe beside sends, each of which is stored or refused", limit, func(ctx SpecContext) {
		p := c.producer(ctx, patient())
		var (
			senders  sync.WaitGroup
			accepted atomic.Int64
		)
		for _, via := range slices.Repeat([]mode{viaSend, viaCallback, viaFuture, viaOneway}, 4) {
			senders.Go(func() {
				defer GinkgoRecover()
				err := errorOf(via(ctx, p, order(1)))
				for ; err == nil; err = errorOf(via(ctx, p, order(1))) {
					accepted.Add(1)
				}
				Expect(err).To(And(MatchError(producer.ErrClosed), beUndelivered()))
			})
		}
		Eventually(ctx, c.stored).Should(BeNumerically(">", 500))
		other := aside(func() error { return p.Close(ctx) })
		Expect(p.Close(ctx)).To(Succeed())
		Eventually(ctx, other).Should(Receive(Succeed()))
		senders.Wait()
		Expect(c.stored()).To(BeEquivalentTo(accepted.Load()))
	})

	It("unregisters, and leaves no socket", limit, func(ctx SpecContext) {
		ofBrokers := c.NameServer(0).OpenConnections()
		p := c.producer(ctx, patient())
		Expect(p.Close(ctx)).To(Succeed())
		for _, b := range c.Brokers() {
			Eventually(ctx, b.OpenConnections).Should(BeZero())
			Expect(b.RequestCount(broker.Unregistrations)).To(Equal(1))
		}
		Eventually(ctx, c.NameServer(0).OpenConnections).Should(Equal(ofBrokers))
	})

	It("does not wait for servers that are frozen or never connect", limit, func(ctx SpecContext) {
		p := c.coldProducer(producer.WithTimeout(10*ample), producer.WithDialTimeout(10*ample), neverConnecting(c.a))
		send(ctx, p, order(1))
		c.b.Freeze()
		c.NameServer(0).Freeze()
		Expect(p.Queues(briefly(ctx), "refunds")).Error().To(HaveOccurred())
		Expect(p.Close(ctx)).To(Succeed())
	})

	It("ends Ping and Queues, under way or later", limit, func(ctx SpecContext) {
		p := c.coldProducer(producer.WithTimeout(10 * ample))
		c.NameServer(0).Freeze()
		pinged := aside(func() error { return p.Ping(ctx) })
		listed := aside(func() error {
			_, err := p.Queues(ctx, topic)
			return err
		})
		Consistently(listed).ShouldNot(Receive())
		Expect(p.Close(ctx)).To(Succeed())
		Eventually(ctx, pinged).Should(Receive(MatchError(producer.ErrClosed)))
		Eventually(ctx, listed).Should(Receive(MatchError(producer.ErrClosed)))
		Expect(p.Ping(ctx)).To(MatchError(producer.ErrClosed))
		Expect(p.Queues(ctx, topic)).Error().To(MatchError(producer.ErrClosed))
	})
})

var _ = Describe("A producer", func() {
	It("touches no server until it is used", func() {
		c := startCluster(1)
		ofBrokers := c.NameServer(0).AcceptedConnections()
		c.coldProducer()
		Consistently(c.NameServer(0).AcceptedConnections).Should(Equal(ofBrokers))
	})

	It("lists a topic's writable queues in Java's order, in a slice that is the caller's", limit, func(ctx SpecContext) {
		c := startCluster(3, embedded.WithTopic("refunds", 2))
		c.b.SetReadOnly(true)
		p := c.coldProducer(patient())
		for range 2 {
			queues, err := p.Queues(ctx, "refunds")
			Expect(err).NotTo(HaveOccurred())
			Expect(queues).To(Equal([]route.Queue{
				{Topic: "refunds", Broker: "broker-a", ID: 0},
				{Topic: "refunds", Broker: "broker-a", ID: 1},
				{Topic: "refunds", Broker: "broker-c", ID: 0},
				{Topic: "refunds", Broker: "broker-c", ID: 1},
			}))
			clear(queues)
		}
	})

	It("needs no look-up or dial after Ping", limit, func(ctx SpecContext) {
		c := startCluster(1)
		p := c.coldProducer(patient())
		Expect(p.Ping(ctx, topic)).To(Succeed())
		c.NameServer(0).Kill()
		c.a.PauseAccepting()
		send(ctx, p, order(1))
		Expect(c.a.AcceptedConnections()).To(Equal(1))
	})

	It("passes Ping with one broker of two, and names both when neither answers", limit, func(ctx SpecContext) {
		c := startCluster(2)
		p := c.coldProducer(patient())
		c.a.Freeze()
		Expect(p.Ping(ctx, topic)).To(Succeed())
		c.each(kill)
		Expect(p.Ping(ctx, topic)).To(MatchError(And(ContainSubstring(c.a.Addr()), ContainSubstring(c.b.Addr()))))
	})

	It("fails Ping for an unknown topic that it may not create", limit, func(ctx SpecContext) {
		p := startCluster(1).coldProducer(patient(), producer.WithoutTopicCreation())
		Expect(p.Ping(ctx, topic, "novel")).To(MatchError(producer.ErrTopicNotFound))
	})

	It("sends a heartbeat on each new connection to a broker", limit, func(ctx SpecContext) {
		c := startCluster(1)
		p := c.coldProducer(patient(), producer.WithGroup("checkout"))
		heartbeats := func() int { return c.a.RequestCount(broker.Heartbeats) }
		send(ctx, p, order(1))
		Eventually(ctx, heartbeats).Should(Equal(1))
		restart(c.a)
		send(ctx, p, order(2))
		Eventually(ctx, heartbeats).Should(Equal(2))
	})

	It("shares no connection, route or id with another of its group", limit, func(ctx SpecContext) {
		c := startCluster(1)
		first, second := c.coldProducer(patient(), producer.WithGroup("checkout")), c.coldProducer(patient(), producer.WithGroup("checkout"))
		Expect(send(ctx, first, order(1)).ID).NotTo(Equal(send(ctx, second, order(2)).ID))
		Expect(c.a.AcceptedConnections()).To(Equal(2))
		Expect(c.NameServer(0).RequestCount(nameserver.Lookups)).To(BeNumerically(">=", 2))

		Expect(first.Close(ctx)).To(Succeed())
		Expect(send(ctx, second, order(3)).Attempts).To(Equal(1))
	})

	It("keeps to its own cluster beside one whose topic and broker have the same names", limit, func(ctx SpecContext) {
		east, west := startCluster(1), startCluster(1)
		toEast, toWest := east.producer(ctx, patient()), west.producer(ctx, patient())
		send(ctx, toEast, order(1))
		send(ctx, toWest, order(2))
		Expect(east.numbers()).To(Equal([]int{1}))
		Expect(west.numbers()).To(Equal([]int{2}))
	})
})
