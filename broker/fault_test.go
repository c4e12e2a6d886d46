package broker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
)

var _ = Describe("An injected fault", func() {
	var (
		b      *broker.Server
		stored func() []string
	)
	BeforeEach(func() {
		b = start()
		stored = bodies(b)
	})

	It("lasts until it is cleared", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.AnswerWith(broker.SystemBusy, "later"))
		for range 3 {
			Expect(c.ask(send("refused"))).To(And(haveCode(broker.SystemBusy), HaveField("Remark", "later")))
		}
		b.ClearFaults()
		Expect(c.ask(send("taken"))).To(beOK())
		Expect(stored()).To(HaveExactElements("taken"))
	})

	It("takes its turn when limited, and can be injected again", inTime, func(ctx SpecContext) {
		c, busy := dial(ctx, b.Addr()), broker.Answer(broker.SystemBusy).Times(2)
		b.Inject(busy)
		b.Inject(broker.Answer(4711).Times(1))
		b.Inject(broker.Answer(broker.SystemError).Times(0))
		b.Inject(broker.Fault{})
		b.Inject(busy)
		for _, code := range []broker.Code{broker.SystemBusy, broker.SystemBusy, 4711, broker.SystemBusy, broker.SystemBusy, 0} {
			Expect(c.ask(send("a"))).To(haveCode(code))
		}
	})

	It("covers only sends, unless it is told otherwise", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.Answer(broker.SystemBusy).Times(1))
		Expect(c.ask(probe())).To(beOK())
		Expect(c.ask(send("a"))).To(haveCode(broker.SystemBusy))

		b.Inject(broker.Answer(broker.SystemBusy).On(broker.Probes | broker.Pulls))
		Expect(c.ask(send("a"))).To(beOK())
		Expect(c.ask(probe())).To(haveCode(broker.SystemBusy))
		Expect(c.ask(pull(0))).To(haveCode(broker.SystemBusy))
	})

	DescribeTable("stores the message when its code says so", func(ctx SpecContext, code broker.Code) {
		b.Inject(broker.Answer(code))
		response := dial(ctx, b.Addr()).ask(send("kept"))
		Expect(response).To(haveCode(code))
		Expect(b.Messages(topic)).To(ConsistOf(HaveField("OffsetID", response.Fields.Get("msgId"))))
	},
		Entry(nil, inTime, broker.FlushDiskTimeout),
		Entry(nil, inTime, broker.SlaveNotAvailable),
		Entry(nil, inTime, broker.FlushSlaveTimeout),
	)

	It("answers late, without holding up the message or other requests", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.Latency(time.Hour).Times(1))
		late := c.begin(send("slow"))
		Expect(c.ask(send("quick"))).To(beOK())
		Expect(stored()).To(HaveExactElements("slow", "quick"))
		Expect(late).NotTo(Receive())
	})

	It("adds up with another that lasts", inTime, func(ctx SpecContext) {
		b.Inject(broker.Latency(20 * time.Millisecond))
		b.Inject(broker.Latency(30 * time.Millisecond))
		b.Inject(broker.Answer(broker.SystemBusy))
		c, began := dial(ctx, b.Addr()), time.Now()
		Expect(c.ask(send("a"))).To(haveCode(broker.SystemBusy))
		Expect(time.Since(began)).To(BeNumerically(">=", 50*time.Millisecond))
	})

	It("stores a message and loses the reply", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.LoseReply().Times(1))
		lost := c.begin(send("in doubt"))
		Expect(c.ask(send("next"))).To(beOK())
		Expect(stored()).To(HaveExactElements("in doubt", "next"))
		Expect(lost).NotTo(Receive())
	})

	It("stores a message and loses the connection", inTime, func(ctx SpecContext) {
		b.Inject(broker.LoseConnection().Times(1))
		Expect(dial(ctx, b.Addr()).Call(ctx, send("in doubt"))).Error().To(HaveOccurred())
		Expect(ctx.Err()).NotTo(HaveOccurred())
		Expect(stored()).To(HaveExactElements("in doubt"))
	})

	It("lets the next request overtake", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.Reorder())
		Eventually(ctx, func() []string { // a busy machine can outwait the first of a pair
			first, second := c.begin(send("first")), c.begin(send("second"))
			Eventually(ctx, first).Should(Receive(beOK()))
			Eventually(ctx, second).Should(Receive(beOK()))
			return stored()[len(stored())-2:]
		}).Should(HaveExactElements("second", "first"))

		Expect(c.ask(send("alone"))).To(beOK())
	})

	It("lowers the size limit", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.SizeLimit(4))
		Expect(c.ask(send("four"))).To(beOK())
		Expect(c.ask(send("five!"))).To(haveCode(broker.MessageIllegal))
		Expect(c.ask(sendBatch("a")).Remark).To(ContainSubstring("size exceeded"))
		Expect(stored()).To(HaveExactElements("four"))
	})

	It("throttles by the message, and refuses none", inTime, func(ctx SpecContext) {
		b.Inject(broker.Throttle(100))
		c, began := dial(ctx, b.Addr()), time.Now()
		Expect(c.ask(sendBatch("a", "b", "c", "d", "e"))).To(beOK())
		Expect(c.ask(send("f"))).To(beOK())
		Expect(time.Since(began)).To(BeNumerically(">=", 60*time.Millisecond))
		Expect(stored()).To(HaveLen(6))
	})

	It("leaves the requests that it refuses in the counts", inTime, func(ctx SpecContext) {
		c := dial(ctx, b.Addr())
		b.Inject(broker.Answer(broker.SystemBusy).Times(1))
		c.ask(sendBatch("a", "b"))
		c.ask(send("c"))
		c.ask(probe())
		Expect(b.RequestCount(broker.Sends)).To(Equal(2))
		Expect(b.RequestCount(broker.AllRequests)).To(Equal(3))
		Expect(b.ReceivedMessages()).To(Equal(3))
		Expect(b.MessageCount(topic)).To(Equal(1))
	})
})
