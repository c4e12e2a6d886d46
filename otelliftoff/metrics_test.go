package otelliftoff_test

import (
	"context"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("Metrics", func() {
	It("count and time messages by topic and kind of error", func(ctx SpecContext) {
		a := startApp()
		a.cluster.Broker("broker-a").Inject(broker.Answer(broker.MessageIllegal).Times(1))
		_, err := a.Send(ctx, order())
		Expect(err).To(HaveOccurred())
		for range 3 {
			Expect(a.SendAsync(ctx, order(), nil)).To(Succeed())
		}
		Expect(a.Flush(ctx)).To(Succeed())

		stored := a.atBroker(map[string]string{
			"messaging.system":           "rocketmq",
			"messaging.operation.name":   "send",
			"messaging.operation.type":   "send",
			"messaging.destination.name": "orders",
		})
		failed := maps.Clone(stored)
		failed["error.type"] = "13"
		Expect(a.collect(ctx)).To(And(
			HaveKeyWithValue("messaging.client.sent.messages", ConsistOf(point{3, stored}, point{1, failed})),
			HaveKeyWithValue("messaging.client.operation.duration", ConsistOf(point{3, stored}, point{1, failed})),
		))
	}, inTime)

	DescribeTable("count a message that never left as unsent, and time it",
		func(ctx SpecContext, kind string, fail func(context.Context, *app) error) {
			a := startApp()
			Expect(a.Ping(ctx, "orders")).To(Succeed())
			Expect(fail(ctx, a)).NotTo(Succeed())

			once := ConsistOf(And(HaveField("Value", 1.0), HaveField("Attributes", HaveKeyWithValue("error.type", kind))))
			Expect(a.collect(ctx)).To(And(
				HaveKeyWithValue("liftoff.unsent.messages", once),
				HaveKeyWithValue("messaging.client.operation.duration", once),
				Not(HaveKey("messaging.client.sent.messages")),
			))
		},
		Entry("if its broker is dead", inTime, "timeout", func(ctx context.Context, a *app) error {
			a.cluster.Broker("broker-a").Kill()
			Eventually(ctx, func() error { return a.Readiness("orders").Free }).Should(HaveOccurred())
			m := order()
			m.Timeout = 100 * time.Millisecond
			_, err := a.Send(ctx, m)
			return err
		}),
		Entry("if its caller had given up", inTime, "canceled", func(ctx context.Context, a *app) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			_, err := a.SendBatch(ctx, []*producer.Message{order()})
			return err
		}),
		Entry("if the producer is closed", inTime, "closed", func(ctx context.Context, a *app) error {
			Expect(a.Close(ctx)).To(Succeed())
			return a.SendAsync(ctx, order(), nil)
		}),
	)

	It("count a retried message once, and each oneway message, as sent", func(ctx SpecContext) {
		a := startApp()
		a.cluster.Broker("broker-a").Inject(broker.Answer(broker.SystemBusy).Times(1))
		Expect(a.Send(ctx, order())).To(HaveField("Attempts", 2))
		for range 100 {
			Expect(a.SendOneway(ctx, order())).To(Succeed())
		}
		Expect(a.collect(ctx)).To(And(
			HaveKeyWithValue("messaging.client.sent.messages", ConsistOf(HaveField("Value", 1.0), HaveField("Value", 100.0))),
			Not(HaveKey("liftoff.unsent.messages")),
		))
	}, inTime)

	Context("of a producer's stats", func() {
		value := func(v float64) OmegaMatcher { return ConsistOf(HaveField("Value", v)) }
		status := func(state string) OmegaMatcher {
			return HaveKeyWithValue("liftoff.broker.status", And(HaveLen(3), ContainElement(And(
				HaveField("Value", 1.0),
				HaveField("Attributes", HaveKeyWithValue("liftoff.broker.state", state)),
				HaveField("Attributes", HaveKeyWithValue("liftoff.broker.name", "broker-a")),
			))))
		}

		It("follow the counts, the buffer and each broker", func(ctx SpecContext) {
			a := startApp()
			Expect(otelliftoff.ObserveStats(a.Producer, a.options...)).Error().NotTo(HaveOccurred())
			b := a.cluster.Broker("broker-a")
			b.Inject(broker.Answer(broker.SystemBusy).Times(1))
			Expect(a.Send(ctx, order())).Error().NotTo(HaveOccurred())
			Expect(a.Send(ctx, nil)).Error().To(HaveOccurred())
			Eventually(ctx, a.collect).Should(And(
				HaveKeyWithValue("liftoff.refused.messages", value(1)),
				HaveKeyWithValue("liftoff.retried.messages", value(1)),
				HaveKeyWithValue("liftoff.requests", value(2)),
				HaveKeyWithValue("liftoff.buffer.messages", value(0)),
				HaveKeyWithValue("liftoff.broker.connections", value(1)),
				HaveKeyWithValue("liftoff.broker.latency", ConsistOf(HaveField("Value", BeNumerically(">", 0)))),
				status("healthy"),
			))

			b.Freeze()
			DeferCleanup(b.Thaw)
			Expect(a.SendAsync(ctx, order(), nil)).To(Succeed())
			Eventually(ctx, a.collect).Should(And(
				HaveKeyWithValue("liftoff.buffer.messages", value(1)),
				HaveKeyWithValue("liftoff.buffer.usage", ConsistOf(HaveField("Value", BeNumerically(">", 4)))),
				HaveKeyWithValue("liftoff.broker.in_flight", value(1)),
				status("avoided"),
			))
		}, inTime)

		It("end with their registration", func(ctx SpecContext) {
			a := startApp()
			registration, err := otelliftoff.ObserveStats(a.Producer, a.options...)
			Expect(err).NotTo(HaveOccurred())
			Expect(a.collect(ctx)).To(HaveKey("liftoff.requests"))
			Expect(registration.Unregister()).To(Succeed())
			Expect(a.collect(ctx)).To(BeEmpty())
		}, inTime)
	})
})
