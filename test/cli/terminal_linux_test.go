package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sys/unix"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

// onTerminal starts command with a new pseudo-terminal for each output that it lacks.
// The buffer holds what reaches the screen, and is closed when the command has ended.
func onTerminal(command *exec.Cmd) *gbytes.Buffer {
	GinkgoHelper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(screen.Close)
	Expect(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	Expect(err).NotTo(HaveOccurred())
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Expect(err).NotTo(HaveOccurred())
	defer terminal.Close()

	if command.Stderr = terminal; command.Stdout == nil {
		command.Stdout = terminal
	}
	Expect(command.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return gbytes.BufferReader(screen)
}

// lastScreen returns all that a command showed, with plain line ends.
func lastScreen(ctx context.Context, screen *gbytes.Buffer) string {
	GinkgoHelper()
	Eventually(ctx, screen.Closed).Should(BeTrue())
	return strings.ReplaceAll(string(screen.Contents()), "\r\n", "\n")
}

var _ = Describe("On a terminal", func() {
	const hostile = "\x1b]0;title\a\x1b[2J\r\n\b\x7f\u009b\u202e"

	It("tail escapes a body's control characters, and leaves its text", patience, func(ctx SpecContext) {
		sh := newShell()
		sh.store(ctx, text(hostile+"\x9b 订单 é 😀"))
		Expect(lastScreen(ctx, onTerminal(sh.command("tail", "orders")))).To(Equal(`\x1b]0;title\a\x1b[2J\r\n\b\x7f\u009b\u202e\x9b 订单 é 😀` + "\n"))
	})

	DescribeTable("no control character gets through", func(ctx SpecContext, args ...string) {
		sh := newShell()
		sh.store(ctx, producer.Message{
			Body: []byte(hostile), ID: hostile, Tag: "a" + hostile, Keys: []string{hostile}, Properties: map[string]string{hostile: hostile},
		})
		sh.broker().Inject(broker.AnswerWith(broker.MessageIllegal, hostile))
		Expect(lastScreen(ctx, onTerminal(sh.command(args...)))).To(And(ContainSubstring("[2J"), MatchRegexp(`^[ -~\n]*$`)))
	},
		Entry("from a tag, key, id or property", patience, "tail", "orders", "--verbose"),
		Entry("in JSON", patience, "tail", "orders", "--json"),
		Entry("from a broker's refusal", patience, "send", "orders", "A-17"),
		Entry("from a file's name", patience, "send", "orders", "--file", hostile),
	)

	It("send shows its progress, and erases it before the summary", patience, func(ctx SpecContext) {
		command := newShell().command("send", "orders")
		keyboard, err := command.StdinPipe()
		Expect(err).NotTo(HaveOccurred())
		screen := onTerminal(command)
		_, _ = io.WriteString(keyboard, "1\n2\n")
		Eventually(screen).WithContext(ctx).Should(gbytes.Say(`2 messages stored, \d+/s`))
		keyboard.Close()
		Expect(lastScreen(ctx, screen)).To(MatchRegexp(`/s\r +\r2 messages stored\.\n$`))
	})

	It("bench shows its progress", patience, func(ctx SpecContext) {
		screen := onTerminal(newShell().command("bench", "orders", "--duration=1m", "--rate=100"))
		Eventually(screen).WithContext(ctx).Should(gbytes.Say(`\d+s: [1-9]\d* sent, 0 failed, \d+/s`))
	})

	It("tail shows its progress while its data goes elsewhere", patience, func(ctx SpecContext) {
		sh := newShell()
		Expect(sh.pipe(ctx, numberedLines(3200), "send", "orders")).To(exit(0))
		sh.broker().Inject(broker.Latency(100 * time.Millisecond).On(broker.Pulls))
		command := sh.command("tail", "orders")
		command.Stdout = io.Discard
		Eventually(onTerminal(command)).WithContext(ctx).Should(gbytes.Say(`[1-9]\d* messages, [1-9]\d?%`))
	})
})
