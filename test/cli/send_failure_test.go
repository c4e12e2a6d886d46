package cli_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
)

var _ = Describe("send, when something goes wrong,", func() {
	It("stores everything although a broker is dead and another is busy at first", patience, func(ctx SpecContext) {
		sh := newShell(embedded.WithBrokers(2))
		sh.Broker("broker-b").Kill()
		sh.broker().Inject(broker.Answer(broker.SystemBusy).Times(3))
		Expect(sh.pipe(ctx, numberedLines(1000), "send", "orders")).To(exit(0, "1000 messages stored."))
		Expect(sh.MessageCount("orders")).To(Equal(1000))
	})

	It("says that nothing was sent if the cluster is down", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Kill()
		Expect(sh.pipe(ctx, "A-17\n", "send", "orders")).To(exit(1, "0 messages stored.", "Not sent: line 1 and all after it."))
	})

	It("sends no line after a refused one in sync mode", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.SizeLimit(500))
		sent := sh.pipe(ctx, "1\n"+strings.Repeat("x", 1000)+"\n3\n", "send", "orders", "--mode=sync")
		Expect(sent).To(exit(1, "1 message stored.\nNot stored: line 2.\nNot sent: line 3 and all after it.\nliftoff: line 2: ", "MESSAGE_ILLEGAL"))
		Expect(sh.bodies("orders")).To(ConsistOf("1"))
	})

	It("accounts for every line when one among many is refused", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.SizeLimit(2000))
		lines := numbers(20000)
		lines[99] = strings.Repeat("x", 3000)
		sent := sh.pipe(ctx, strings.Join(lines, "\n"), "send", "orders", "--json", "--input=text")

		receipts, stored := decodeLines[receipt](sent.Out), setOf(sh.bodies("orders"))
		for i, r := range receipts {
			Expect(r.Line).To(Equal(i + 1))
			Expect(stored[lines[i]]).To(Equal(r.Status == "stored"), "line %d", r.Line)
		}
		Expect(receipts[99]).To(And(HaveField("Status", "not_stored"), HaveField("Error", ContainSubstring("MESSAGE_ILLEGAL"))))
		Expect(sent).To(exit(1, fmt.Sprintf("%d messages stored.\nNot stored: line 100.\nNot sent: line %d and", len(stored), len(receipts)+1)))
		Expect(stored).To(HaveLen(len(receipts) - 1))
	})

	It("leaves no gap in the lines of a sharding key", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.SizeLimit(2000))
		sh.broker().Inject(broker.Latency(50 * time.Millisecond).Times(1))
		lines := numbers(50)
		lines[9] = strings.Repeat("x", 3000)
		Expect(sh.pipe(ctx, strings.Join(lines, "\n"), "send", "orders", "--sharding-key=A-17")).To(exit(1, "9 messages stored.", "liftoff: line 10: "))
		Expect(sh.bodies("orders")).To(Equal(numbers(9)))
	})

	It("tells a line that is not durable from one that is not stored", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.Answer(broker.SlaveNotAvailable))
		sent := sh.pipe(ctx, `{"body":"A-17"}`, "send", "orders", "--json")
		Expect(sent).To(exit(1, "1 message stored.", "not confirmed durable: line 1."))
		Expect(decodeLines[receipt](sent.Out)).To(ConsistOf(And(HaveField("Status", "not_durable"), HaveField("Broker", "broker-a"))))
	})

	It("gives up after --timeout without an answer, and says that the line may be stored", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.LoseReply())
		sent := sh.pipe(ctx, `{"body":"A-17"}`, "send", "orders", "--timeout=1s", "--json")
		Expect(sent).To(exit(1, "0 messages stored.", "Perhaps stored: line 1.", "in time", "--timeout"))
		Expect(decodeLines[receipt](sent.Out)).To(ConsistOf(HaveField("Status", "in_doubt")))
	})

	It("outlasts --timeout while a backlog moves", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.broker().Inject(broker.Latency(30 * time.Millisecond))
		Expect(sh.pipe(ctx, numberedLines(40), "send", "orders", "--timeout=1s", "--sharding-key=A-17", "--fifo")).To(exit(0, "40 messages stored."))
	})

	It("drains and reports when its output is closed", patience, func(ctx SpecContext) {
		sh := newShell()
		reader, writer, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		reader.Close()
		defer writer.Close()
		command, notes := sh.command("send", "orders", "--json"), new(strings.Builder)
		command.Stdin, command.Stdout, command.Stderr = &endless{pattern: `{"body":"A-17"}` + "\n"}, writer, notes
		Expect(command.Start()).To(Succeed())
		defer killWith(ctx, command)()
		Expect(command.Wait()).To(MatchError("exit status 1"))
		Expect(notes.String()).To(And(HavePrefix("%d messages stored.", sh.MessageCount("orders")), ContainSubstring("broken pipe")))
	})
})

var _ = Describe("send, on Ctrl-C with a message under way,", func() {
	var (
		sh      *shell
		session *gexec.Session
	)
	BeforeEach(func(ctx SpecContext) {
		sh = newShell()
		var keyboard io.Writer
		session, keyboard = sh.startTyping("send", "orders", "--timeout=1m", "--json", "--input=text")
		_, _ = io.WriteString(keyboard, "1\n")
		Eventually(session.Out).WithContext(ctx).Should(gbytes.Say("stored"))

		sh.broker().Inject(broker.Answer(broker.SystemBusy))
		_, _ = io.WriteString(keyboard, "2\n3 is cut sh")
		Eventually(ctx, sh.broker().ReceivedMessages).Should(BeNumerically(">", 1))
		awaitNote(ctx, session.Interrupt(), "Waiting for the messages under way")
	}, NodeTimeout(time.Minute))

	It("waits until it is stored, and says where to go on", patience, func(ctx SpecContext) {
		sh.broker().ClearFaults()
		Expect(finish(ctx, session)).To(exit(130, "2 messages stored.\nNot sent: line 3 and all after it.\n"))
		Expect(sh.bodies("orders")).To(HaveExactElements("1", "2"))
	})

	It("gives it up on a second Ctrl-C, and names its line", patience, func(ctx SpecContext) {
		sent := finish(ctx, session.Interrupt())
		Expect(sent).To(exit(130, "1 message stored.", "Not sent: line 3"))
		Expect(sent.Err).To(MatchRegexp(`(Not|Perhaps) stored: line 2\.`)) // a retry may be in flight
	})
})
