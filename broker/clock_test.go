package broker_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = Describe("A broker's clock", func() {
	var (
		b      *broker.Server
		stored func() []string
	)
	BeforeEach(func() {
		b = start()
		stored = bodies(b)
	})

	It("runs by itself", inTime, func(ctx SpecContext) {
		Expect(dial(ctx, b.Addr()).ask(send("soon", protocol.PropDelayMillis, "20"))).To(beOK())
		Eventually(ctx, stored).Should(HaveExactElements("soon"))
	})

	It("goes only forward", func() {
		b.Advance(time.Hour)
		b.Advance(-time.Hour)
		Expect(time.Until(b.Now())).To(BeNumerically("~", time.Hour, time.Minute))
	})

	It("delivers what falls due in one advance, each at its own time", inTime, func(ctx SpecContext) {
		c, began := dial(ctx, b.Addr()), b.Now()
		c.ask(send("in two hours", protocol.PropDelay, "18"))
		c.ask(send("in a day", protocol.PropDelaySeconds, "86400"))
		c.ask(send("in an hour", protocol.PropDeliverAt, fmt.Sprint(began.Add(time.Hour).UnixMilli())))
		Expect(stored()).To(BeEmpty())

		b.Advance(3 * time.Hour)
		Expect(stored()).To(HaveExactElements("in an hour", "in two hours"))
		Expect(b.Messages(topic)).To(HaveExactElements(
			HaveField("StoredAt", BeTemporally("~", began.Add(time.Hour), time.Minute)),
			HaveField("StoredAt", BeTemporally("~", began.Add(2*time.Hour), time.Minute))))
	})

	It("wakes a held pull with what falls due, and does not end it", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		answer := c.begin(pull(0))
		c.ask(send("late", protocol.PropDelaySeconds, "86400"))
		b.Advance(23 * time.Hour)
		Consistently(answer).ShouldNot(Receive())
		b.Advance(time.Hour)
		Eventually(ctx, answer).Should(Receive(beOK()))
	})

	It("brings a failed message back after 10 s, then after 30 s, and then gives up", inTime, func(ctx SpecContext) {
		const retries = protocol.RetryPrefix + group
		c := dial(ctx, b.Addr())
		fail := func(m broker.Message) {
			_, position, err := protocol.ParseOffsetID(m.OffsetID)
			Expect(err).NotTo(HaveOccurred())
			header := protocol.SendBackRequest{Group: group, CommitLogOffset: position, MaxReconsumeTimes: 2}
			Expect(c.ask(&remoting.Frame{Code: protocol.SendMessageBack, Fields: header.Fields()})).To(beOK())
		}
		c.ask(send("poison"))
		m := b.Messages(topic)[0]
		for i, delay := range []time.Duration{10 * time.Second, 30 * time.Second} {
			failedAt := b.Now()
			fail(m)
			b.Advance(time.Hour)
			m = b.Messages(retries)[i]
			Expect(m.StoredAt.Sub(failedAt)).To(And(BeNumerically(">=", delay), BeNumerically("<", 2*delay)))
		}
		fail(m)
		Expect(b.Messages(protocol.DeadLetterPrefix + group)).To(ConsistOf(HaveField("ReconsumeTimes", 3)))
	})

	Describe("with an open transaction", func() {
		// open returns a producer's connection that has sent a half message.
		open := func(ctx SpecContext) *client {
			c := dial(ctx, b.Addr())
			heartbeat := protocol.HeartbeatBody{ClientID: "p", Producers: []protocol.ProducerData{{Group: group}}}
			Expect(c.ask(&remoting.Frame{Code: protocol.Heartbeat, Body: heartbeat.Encode()})).To(beOK())
			Expect(c.ask(send("half", protocol.PropTransaction, "true", protocol.PropProducerGroup, group))).To(beOK())
			return c
		}
		// checksAfter counts the checks so far. They are written before the answer to a later request.
		checksAfter := func(c *client, d time.Duration) int {
			b.Advance(d)
			c.ask(probe())
			return len(c.pushed)
		}

		It("checks it once for each advance, and 15 times in all", inTime, func(ctx SpecContext) {
			c := open(ctx)
			for checks := 1; checks <= 15; checks++ {
				Expect(checksAfter(c, time.Hour)).To(Equal(checks))
			}
			Expect(checksAfter(c, time.Hour)).To(Equal(15))
			Expect(stored()).To(BeEmpty())
		})

		It("stops checking once it is decided", inTime, func(ctx SpecContext) {
			c := open(ctx)
			Expect(checksAfter(c, 6*time.Second)).To(Equal(1))
			check, err := protocol.ParseCheckTransactionRequest((<-c.pushed).Fields)
			Expect(err).NotTo(HaveOccurred())
			commit := protocol.EndTransactionRequest{
				Group: group, QueueOffset: check.QueueOffset, CommitLogOffset: check.CommitLogOffset, Decision: protocol.FlagCommit,
			}
			Expect(c.ask(&remoting.Frame{Code: protocol.EndTransaction, Fields: commit.Fields()})).To(beOK())
			Expect(stored()).To(HaveExactElements("half"))
			Expect(checksAfter(c, time.Hour)).To(BeZero())
		})

		It("spends no check while the broker is frozen", inTime, func(ctx SpecContext) {
			c := open(ctx)
			b.Freeze()
			for range 20 {
				b.Advance(time.Hour)
			}
			b.Thaw()
			Expect(checksAfter(c, time.Hour)).To(Equal(1))
		})
	})
})
