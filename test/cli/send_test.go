package cli_test

import (
	"fmt"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
)

type receipt struct {
	Line   int    `json:"line"`
	Status string `json:"status"`
	ID     string `json:"id"`
	Broker string `json:"broker"`
	Queue  int    `json:"queue"`
	Offset int64  `json:"offset"`
	Error  string `json:"error"`
}

var _ = Describe("send", func() {
	It("stores its argument with a tag, keys and properties, and prints the id", patience, func(ctx SpecContext) {
		sh := newShell()
		sent := sh.run(ctx, "send", "orders", "A-17 paid", "-t", "paid", "-k", "A-17", "-k", "a,b", "-p", "region=eu", "-p", "query=a=1;b=2")
		Expect(sh.Messages("orders")).To(ConsistOf(And(
			HaveField("Body", BeEquivalentTo("A-17 paid")), HaveField("Tag", "paid"), HaveField("Keys", []string{"A-17", "a,b"}),
			HaveField("Properties", And(HaveKeyWithValue("region", "eu"), HaveKeyWithValue("query", "a=1;b=2"))),
		)))
		Expect(sent).To(printOnly(sh.Messages("orders")[0].ID))
	})

	DescribeTable("stores an argument byte for byte", func(ctx SpecContext, body string) {
		sh := newShell()
		Expect(sh.run(ctx, "send", "orders", "--json", "--", body)).To(exit(0))
		Expect(sh.bodies("orders")).To(ConsistOf(body))
	},
		Entry("with line ends", patience, "one\r\ntwo\n"),
		Entry("that is not UTF-8", patience, "caf\xe9"),
		Entry("that looks like a flag", patience, "--17"),
		Entry("that is JSON", patience, `{"order":17}`),
	)

	DescribeTable("stores each line once", func(ctx SpecContext, mode string, lines int, summary string) {
		sh := newShell(embedded.WithBrokers(2), embedded.WithTopic("orders", 4))
		Expect(sh.pipe(ctx, numberedLines(lines), "send", "orders", "--mode", mode)).To(Equal(outcome{Err: summary}))
		Expect(sh.WaitMessages(ctx, "orders", lines)).To(HaveLen(lines))
		Expect(setOf(sh.bodies("orders"))).To(Equal(setOf(numbers(lines))))
	},
		Entry("many at a time", patience, "async", 10000, "10000 messages stored.\n"),
		Entry("one at a time", patience, "sync", 100, "100 messages stored.\n"),
		Entry("oneway", patience, "oneway", 1000, "1000 messages sent oneway.\n"),
		Entry("of an empty input", patience, "async", 0, "0 messages stored.\n"),
	)

	It("reads a file, or standard input for a dash", patience, func(ctx SpecContext) {
		sh := newShell()
		Expect(sh.pipe(ctx, "ignored", "send", "orders", "--file", writeFile("orders.txt", []byte("file\n")))).To(exit(0))
		Expect(sh.pipe(ctx, "flag", "send", "orders", "--file", "-")).To(exit(0))
		Expect(sh.pipe(ctx, "argument", "send", "orders", "-")).To(exit(0))
		Expect(sh.bodies("orders")).To(HaveExactElements("file", "flag", "argument"))
	})

	It("sends a line as soon as it is complete", patience, func(ctx SpecContext) {
		sh := newShell()
		session, keyboard := sh.startTyping("send", "orders", "--json", "--input=text")
		_, _ = io.WriteString(keyboard, "a\n")
		Eventually(ctx, session.Out.Contents).Should(ContainSubstring(`"stored"`))
		keyboard.Close()
		Expect(finish(ctx, session)).To(exit(0, "1 message stored."))
	})

	It("prints each line's place with --json", patience, func(ctx SpecContext) {
		sh := newShell()
		sent := sh.pipe(ctx, "A-17\n\nA-18\n", "send", "orders", "--json", "--input=text", "--mode=sync")
		stored := sh.Messages("orders")
		Expect(sent).To(printOnly(
			`{"line":1,"status":"stored","id":"`+stored[0].ID+`","broker":"broker-a","queue":0,"offset":0}`,
			`{"line":3,"status":"stored","id":"`+stored[1].ID+`","broker":"broker-a","queue":0,"offset":1}`,
		))
		Expect(sh.run(ctx, "send", "orders", "A-19", "--json", "--mode=oneway")).To(printOnly(`{"line":1,"status":"sent"}`))
	})

	It("keeps the lines of a sharding key on one queue, in order", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithBrokers(2), embedded.WithTopic("orders", 4))
		for _, b := range sh.Brokers() {
			b.Inject(broker.Reorder().Times(3))
		}
		Expect(sh.pipe(ctx, numberedLines(5000), "send", "orders", "--sharding-key=A-17")).To(exit(0))
		Expect(sh.bodies("orders")).To(Equal(numbers(5000)))
		stored := sh.Messages("orders")
		Expect(stored).To(HaveEach(And(HaveField("Broker", stored[0].Broker), HaveField("QueueID", stored[0].QueueID))))
	})

	It("sends the sharding key along only with --fifo", patience, func(ctx SpecContext) {
		sh := newShell()
		Expect(sh.run(ctx, "send", "orders", "plain", "--sharding-key=A-17")).To(exit(0))
		Expect(sh.run(ctx, "send", "orders", "fifo", "--sharding-key=A-17", "--fifo")).To(exit(0))
		Expect(sh.Messages("orders")).To(HaveExactElements(
			HaveField("Properties", Not(HaveKey("__SHARDINGKEY"))), HaveField("Properties", HaveKeyWithValue("__SHARDINGKEY", "A-17"))))
	})

	inAnHour := time.Now().Add(time.Hour).Format(time.RFC3339)
	DescribeTable("holds a message back for an hour", func(ctx SpecContext, input string, flags ...string) {
		sh := newShell()
		Expect(sh.pipe(ctx, input, append([]string{"send", "orders"}, flags...)...)).To(exit(0))
		sh.Advance(45 * time.Minute)
		Expect(sh.bodies("orders")).To(BeEmpty())
		sh.Advance(16 * time.Minute)
		Expect(sh.bodies("orders")).To(ConsistOf("A-17"))
	},
		Entry("by --delay", patience, "A-17", "--delay=1h"),
		Entry("by --delay-level", patience, "A-17", "--delay-level=17"),
		Entry("by --deliver-at", patience, "A-17", "--deliver-at="+inAnHour),
		Entry("by a line's level, over a flag", patience, `{"body":"A-17","delay_level":17}`, "--json", "--delay=1s"),
		Entry("by a line's time, over a flag", patience, fmt.Sprintf(`{"body":"A-17","deliver_at":%q}`, inAnHour), "--json", "--delay-level=1"),
	)

	It("points to --delay-level on a broker without timers", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithBrokerOptions(broker.WithVersion(broker.Version4)))
		Expect(sh.run(ctx, "send", "orders", "A-17", "--delay=1h")).To(exit(1, "--delay-level"))
		Expect(sh.bodies("orders")).To(BeEmpty())
	})

	It("takes from the flags what a JSON line does not say", patience, func(ctx SpecContext) {
		sh := newShell()
		input := `{"body":"A-17","id":"outbox-1","tag":"paid","keys":["own"],"flag":7,"properties":{"region":"us","shop":"9"}}` + "\n" + `{"body_base64":"AP8="}`
		Expect(sh.pipe(ctx, input, "send", "orders", "--input=json", "--mode=sync", "-t", "new", "-k", "shared", "-p", "region=eu", "-p", "run=1")).To(printOnly())
		Expect(sh.Messages("orders")).To(HaveExactElements(
			And(HaveField("ID", "outbox-1"), HaveField("Tag", "paid"), HaveField("Keys", []string{"own"}), HaveField("Flag", int32(7)),
				HaveField("Properties", And(HaveKeyWithValue("region", "us"), HaveKeyWithValue("shop", "9"), HaveKeyWithValue("run", "1")))),
			And(HaveField("Body", []byte{0, 0xff}), HaveField("Tag", "new"), HaveField("Keys", []string{"shared"}),
				HaveField("Properties", And(HaveKeyWithValue("region", "eu"), Not(HaveKey("shop"))))),
		))
	})

	It("stores a line of the largest size, and a larger one with --max-size", patience, func(ctx SpecContext) {
		sh := newShell()
		largest := strings.Repeat("x", 4<<20)
		Expect(sh.pipe(ctx, "\ufeff"+largest+"\r\n", "send", "orders")).To(exit(0))
		Expect(sh.pipe(ctx, largest+"x", "send", "orders")).To(exit(1, "line 1", "4194304 bytes", "--max-size"))
		Expect(sh.pipe(ctx, largest+"x", "send", "orders", "--max-size=5mb")).To(exit(0))
		Expect(sh.bodies("orders")).To(HaveExactElements(HaveLen(4<<20), HaveLen(4<<20+1)))
	})
})

func setOf(texts []string) map[string]bool {
	set := make(map[string]bool)
	for _, text := range texts {
		set[text] = true
	}
	return set
}
