package cli_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
)

type measurement struct {
	Mode        string                                     `json:"mode"`
	Size        int                                        `json:"size"`
	Concurrency int                                        `json:"concurrency"`
	Sent        int                                        `json:"sent"`
	Failed      int                                        `json:"failed"`
	Seconds     float64                                    `json:"seconds"`
	Rate        float64                                    `json:"messages_per_second"`
	ByteRate    float64                                    `json:"bytes_per_second"`
	Latency     struct{ P50, P90, P99, P999, Max float64 } `json:"latency_ms"`
}

func measured(o outcome) measurement {
	GinkgoHelper()
	results := decodeLines[measurement](o.Out)
	Expect(results).To(HaveLen(1), o.Err)
	return results[0]
}

var _ = Describe("bench", func() {
	var sh *shell
	BeforeEach(func() { sh = newShell() })

	DescribeTable("stores exactly --count messages of --size, and reports their rate", func(ctx SpecContext, mode string) {
		ran := sh.run(ctx, "bench", "orders", "--count=500", "--size=5KiB", "--mode", mode, "--json")
		Expect(ran).To(And(exit(0), HaveField("Err", "")))
		m := measured(ran)
		Expect(m).To(And(HaveField("Mode", mode), HaveField("Size", 5120), HaveField("Sent", 500), HaveField("Failed", 0)))
		Expect(m.Rate * m.Seconds).To(BeNumerically("~", 500, 5))
		Expect(m.ByteRate / m.Rate).To(BeNumerically("~", 5120, 50))
		Expect(sh.WaitMessages(ctx, "orders", 500)).To(And(HaveLen(500), HaveEach(And(HaveField("Body", HaveLen(5120)), HaveField("Compressed", false)))))
	}, Entry("async", patience, "async"), Entry("sync", patience, "sync"), Entry("oneway", patience, "oneway"))

	It("prints a table of the rate and the percentiles", patience, func(ctx SpecContext) {
		Expect(sh.run(ctx, "bench", "orders", "-n10").Out).To(MatchRegexp(
			`^load +async, 128 bytes each, up to 256 under way\nmessages +10 sent, 0 failed, in [\d.]+ s\n` +
				`rate +\d+ messages/s, [\d.]+ MiB/s\nlatency +p50 [\d.]+ ms, p90 [\d.]+ ms, p99 [\d.]+ ms, p99\.9 [\d.]+ ms, max [\d.]+ ms\n$`))
	})

	It("stops after --duration, and keeps to --rate", patience, func(ctx SpecContext) {
		m := measured(sh.run(ctx, "bench", "orders", "--duration=300ms", "--count=1000000", "--rate=200", "--json"))
		Expect(m.Seconds).To(BeNumerically(">=", 0.3))
		Expect(m.Sent).To(And(BeNumerically("<=", 200*m.Seconds), Equal(sh.MessageCount("orders"))))
	})

	DescribeTable("has no more than --concurrency under way, and measures the broker's latency", func(ctx SpecContext, mode string) {
		sh.broker().Inject(broker.Latency(20 * time.Millisecond))
		m := measured(sh.run(ctx, "bench", "orders", "-n10", "-c2", "--mode", mode, "--json"))
		Expect(m.Seconds).To(BeNumerically(">=", 0.1))
		Expect(m.Latency.P50).To(And(BeNumerically(">=", 20), BeNumerically("<=", m.Latency.Max)))
	}, Entry("async", patience, "async"), Entry("sync", patience, "sync"))

	It("counts failures, and stops at one that will not pass", patience, func(ctx SpecContext) {
		sh.broker().Inject(broker.Answer(broker.MessageIllegal))
		ran := sh.run(ctx, "bench", "orders", "--duration=1h", "-c1", "--json")
		Expect(ran).To(exit(1, "1 message failed", "MESSAGE_ILLEGAL"))
		Expect(measured(ran)).To(And(HaveField("Sent", 0), HaveField("Failed", 1)))
	})

	It("reports what it has measured on Ctrl-C", patience, func(ctx SpecContext) {
		session := sh.start(nil, "bench", "orders", "--duration=1m", "--rate=500", "--json")
		Expect(sh.WaitMessages(ctx, "orders", 5)).Error().NotTo(HaveOccurred())
		ran := finish(ctx, session.Interrupt())
		Expect(ran).To(exit(130))
		Expect(measured(ran).Sent).To(Equal(sh.MessageCount("orders")))
	})
})
