package delivery_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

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
})
