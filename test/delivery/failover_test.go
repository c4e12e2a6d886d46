package delivery_test

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// outage returns how many steady sends an outage lasts: a few, or 8 s worth.
func outage() int {
	if *long {
		return 1600
	}
	return 40
}

func stop(b *broker.Server)     { b.Stop() }
func kill(b *broker.Server)     { b.Kill() }
func freeze(b *broker.Server)   { b.Freeze() }
func thaw(b *broker.Server)     { b.Thaw() }
func overload(b *broker.Server) { b.Inject(broker.Answer(broker.SystemBusy).On(broker.AllRequests)) }

func slowDown(b *broker.Server) {
	b.Inject(broker.Latency(300 * time.Millisecond).On(broker.AllRequests))
}
func clearFault(b *broker.Server) { b.ClearFaults() }
func restart(b *broker.Server)    { Expect(b.Restart()).To(Succeed()) }
func relocate(b *broker.Server)   { Expect(b.RestartAt("127.0.0.1:0")).To(Succeed()) }

var _ = Describe("Under 200 blocking sends a second", func() {
	DescribeTable("none fails or is lost while one of two brokers", func(ctx SpecContext, fault func(*broker.Server)) {
		c := startCluster(2)
		p := c.producer(ctx)
		l := newLedger()
		finish := l.steadily(ctx, p)
		l.awaitMore(ctx, 10)
		fault(c.a)
		Eventually(ctx, statsOf(p, c.a)).ShouldNot(beHealthy())
		l.awaitMore(ctx, outage())
		l.expectDelivered(c, finish())
		Expect(p.Stats().Retries).To(BeNumerically("<=", 16), "more would be over 1% of the sends of 8 s")
	},
		Entry("is killed", limit, kill),
		Entry("is frozen", limit, Label("slow"), freeze),
		Entry("is busy", limit, overload),
		Entry("is busy for sends only", limit, func(b *broker.Server) { b.Inject(broker.Answer(broker.SystemBusy)) }),
	)

	It("none waits for a broker that never completes a connect", limit, func(ctx SpecContext) {
		c := startCluster(2)
		p := c.coldProducer(neverConnecting(c.a))
		l := newLedger()
		finish := l.steadily(ctx, p)
		l.awaitMore(ctx, outage())
		l.expectDelivered(c, finish())
		Expect(p.Stats().Retries).To(BeZero())
	})

	It("a broker that answers 300 ms late gets under 5% of later ones, and none twice", limit, Label("slow"), func(ctx SpecContext) {
		c := startCluster(2)
		p := c.producer(ctx)
		c.a.Inject(broker.Latency(300 * time.Millisecond)) // probes are answered at once, and so mislead
		l := newLedger()
		finish := l.steadily(ctx, p)
		Eventually(ctx, statsOf(p, c.a)).ShouldNot(beHealthy())
		early, earlyAtSlow := c.stored(), c.a.MessageCount(topic)
		l.awaitMore(ctx, max(outage(), 150))
		n := finish()

		l.expectDelivered(c, n)
		Expect(c.stored()).To(Equal(n))
		Expect(c.a.MessageCount(topic) - earlyAtSlow).To(BeNumerically("<", (n-early)/20))
	})

	DescribeTable("all succeed while the only broker", func(ctx SpecContext, down, up func(*broker.Server)) {
		c := startCluster(1)
		p := c.producer(ctx)
		l := newLedger()
		finish := l.steadily(ctx, p)
		l.awaitMore(ctx, 5)
		down(c.a)
		backlog := 10
		if *long {
			backlog = 200
		}
		Eventually(ctx, p.Stats).Should(HaveField("BufferedMessages", BeNumerically(">=", backlog)))
		up(c.a)
		l.expectDelivered(c, finish())
	},
		Entry("is killed and restarts", limit, kill, restart),
		Entry("is stopped and restarts", limit, stop, restart),
		Entry("is killed and comes back at a new address", limit, kill, relocate),
		Entry("is stopped and comes back at a new address", limit, stop, relocate),
	)
})

var _ = Describe("An async flood", func() {
	It("is all acknowledged when, of three brokers, one is killed and later one frozen", limit, Label("slow"), func(ctx SpecContext) {
		c := startCluster(3)
		p := c.producer(ctx)
		l := newLedger()
		l.flood(ctx, p, 0, 10_000, order)
		c.a.Kill()
		l.flood(ctx, p, 10_000, 20_000, order)
		c.b.Freeze()
		l.flood(ctx, p, 20_000, 30_000, order)
		Expect(p.Flush(ctx)).To(Succeed())

		c.b.Thaw() // it now stores the copies that it was sent
		Expect(p.Close(ctx)).To(Succeed())
		l.expectDelivered(c, 30_000)
	})

	DescribeTable("meets back-pressure, with no failure or duplicate, at 10,000 a second", func(ctx SpecContext, brokers int) {
		total := 6000
		if *long {
			total = 100_000
		}
		c := startCluster(brokers)
		c.inject(broker.Throttle(10_000 / brokers))
		buffer := min(total/3, 65_535)
		p := c.producer(ctx, producer.WithBuffer(buffer, 64<<20))
		l := newLedger()
		l.flood(ctx, p, 0, total, order)
		Expect(c.stored()).To(BeNumerically(">=", total-buffer), "the flood was held to the brokers' pace")
		Expect(p.Flush(ctx)).To(Succeed())
		l.expectDelivered(c, total)
		Expect(c.stored()).To(Equal(total))
	},
		Entry("by one broker", limit, Label("slow"), 1),
		Entry("by two together", limit, Label("slow"), 2),
	)
})

var _ = DescribeTable("A cluster that answers in half of the budget", func(ctx SpecContext, brokers int) {
	const callers = 50
	late := 500 * time.Millisecond
	if *long {
		late = 1500 * time.Millisecond
	}
	c := startCluster(brokers)
	p := c.producer(ctx, producer.WithTimeout(2*late), producer.WithoutBatching())
	l := newLedger()
	l.together(ctx, p, 0, callers)
	c.inject(broker.Latency(late))

	l.together(ctx, p, callers, 2*callers)
	for _, b := range c.Brokers() {
		Eventually(ctx, statsOf(p, b)).Should(HaveField("Latency", BeNumerically(">", late/2)))
	}
	before := p.Stats().Requests
	l.together(ctx, p, 2*callers, 3*callers)

	l.expectDelivered(c, 3*callers)
	Expect(p.Stats().Requests - before).To(BeEquivalentTo(callers))
},
	Entry("serves every caller of its only broker, with one request a message", limit, Label("slow"), 1),
	Entry("serves every caller of its two brokers, with one request a message once that is known", limit, Label("slow"), 2),
)

var _ = Describe("A failed broker", func() {
	DescribeTable("is avoided, and used again when a probe and no message has found it well", func(ctx SpecContext, fault, repair func(*broker.Server)) {
		c := startCluster(2)
		p := c.producer(ctx, producer.WithTimeout(ample))
		fault(c.a)
		Eventually(ctx, func() producer.BrokerStats {
			future(ctx, p, order(1))
			return statsOf(p, c.a)()
		}).ShouldNot(beHealthy())
		for n := range 2 * queuesPerBroker {
			Expect(send(ctx, p, order(n))).To(And(HaveField("Queue.Broker", "broker-b"), HaveField("Attempts", 1)))
		}

		repair(c.a)
		Expect(p.Flush(ctx)).To(Succeed())
		requests := p.Stats().Requests
		Eventually(ctx, statsOf(p, c.a)).Should(beHealthy())
		Expect(p.Stats().Requests).To(Equal(requests))
		Eventually(ctx, func() string { return send(ctx, p, order(1)).Queue.Broker }).Should(Equal("broker-a"))
	},
		Entry("after a kill", limit, kill, restart),
		Entry("after a freeze", limit, freeze, thaw),
		Entry("after being busy", limit, overload, clearFault),
		Entry("after being slow", limit, slowDown, clearFault),
	)

	It("is used again at a new address", limit, Label("slow"), func(ctx SpecContext) {
		c := startCluster(2)
		p := c.producer(ctx, patient())
		c.a.Kill()
		Eventually(ctx, func() producer.BrokerStats {
			send(ctx, p, order(1))
			return statsOf(p, c.a)()
		}).ShouldNot(beHealthy())
		relocate(c.a)
		Eventually(ctx, func() string { return send(ctx, p, order(1)).Queue.Broker }).Should(Equal("broker-a"))
	})

	It("becomes unavailable after consecutive errors", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Inject(broker.Answer(broker.SystemError))
		p := c.producer(ctx, patient(), producer.WithRetries(0), producer.WithFailureThreshold(2))
		var states []route.State
		for range 2 {
			Expect(errorOf(p.Send(ctx, order(1)))).To(haveCode(broker.SystemError))
			states = append(states, statsOf(p, c.a)().State)
		}
		Expect(states).To(HaveExactElements(route.Avoided, route.Unavailable))
	})

	It("is the only one probed", limit, func(ctx SpecContext) {
		c := startCluster(2)
		p := c.producer(ctx, patient())
		overload(c.a)
		Expect(errorOf(p.Send(briefly(ctx), on(c.a, order(1))))).To(HaveOccurred())
		Eventually(ctx, func() int { return c.a.RequestCount(broker.Probes) }).Should(BeNumerically(">", 0))
		Expect(c.b.RequestCount(broker.Probes)).To(BeZero())
	})

	It("is not redialled in a tight loop", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Kill()
		var dials atomic.Int32
		p := c.coldProducer(producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			if !slices.Contains(c.NameServers(), addr) {
				dials.Add(1)
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		}))
		newLedger().flood(ctx, p, 0, 1000, func(n int) *producer.Message { return within(2*brief, order(n)) })
		Expect(p.Flush(ctx)).To(Succeed())
		Expect(dials.Load()).To(BeNumerically("<=", 10))
	})
})

// forgottenConn drops what is written once a firewall has forgotten it.
type forgottenConn struct {
	net.Conn
	forgotten *atomic.Bool
}

func (c forgottenConn) Write(data []byte) (int, error) {
	if c.forgotten.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

var _ = It("A connection that falls silent is replaced, even with requests waiting on it", limit, Label("slow"), func(ctx SpecContext) {
	c := startCluster(1)
	var forgotten atomic.Bool
	p := c.producer(ctx, producer.WithFailureThreshold(1),
		producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err == nil && addr == c.a.Addr() && !forgotten.Load() {
				conn = forgottenConn{conn, &forgotten}
			}
			return conn, err
		}))
	forgotten.Store(true)
	stranded := future(ctx, p, order(0))
	Eventually(ctx, func() error { return errorOf(p.Send(ctx, within(brief, order(1)))) }).Should(Succeed())
	Expect(stranded.Done()).NotTo(BeClosed())
})
