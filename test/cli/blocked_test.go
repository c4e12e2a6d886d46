//go:build unix

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("With its output blocked, the first signal ends", func() {
	const moreThanAPipeHolds = 1 << 20
	var unread, output *os.File

	BeforeEach(func() {
		var err error
		unread, output, err = os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(unread.Close)
	})

	// signalled starts a command, and signals it once await has returned.
	signalled := func(ctx context.Context, command *exec.Cmd, signal os.Signal, await func()) outcome {
		GinkgoHelper()
		notes := gbytes.NewBuffer()
		command.Stdout, command.Stderr = output, notes
		Expect(command.Start()).To(Succeed())
		defer killWith(ctx, command)()
		Expect(output.Close()).To(Succeed())
		await()
		Expect(command.Process.Signal(signal)).To(Succeed())
		_ = command.Wait() // The caller checks the code.
		return outcome{Code: command.ProcessState.ExitCode(), Err: string(notes.Contents())}
	}

	DescribeTable("a tail",
		func(ctx SpecContext, code int, note string, args ...string) {
			sh := newShell()
			sh.store(ctx, text(strings.Repeat("x", moreThanAPipeHolds)))
			Expect(signalled(ctx, sh.command(args...), syscall.SIGTERM, func() {
				Expect(unread.Read(make([]byte, 1))).To(Equal(1))
			})).To(exit(code, note))
		},
		Entry("that follows", patience, 0, "", "tail", "orders", "-f"),
		Entry("that does not", patience, 130, "interrupted", "tail", "orders"),
	)

	It("a send, which still accounts for its lines", patience, func(ctx SpecContext) {
		// How far a send runs ahead of its receipts varies, so the first one must block.
		pipe, err := output.SyscallConn()
		Expect(err).NotTo(HaveOccurred())
		Expect(pipe.Control(func(fd uintptr) {
			Expect(syscall.Write(int(fd), make([]byte, moreThanAPipeHolds))).To(BeNumerically("<", moreThanAPipeHolds))
		})).To(Succeed())

		sh := newShell()
		command := sh.command("send", "orders", "--json")
		command.Stdin = strings.NewReader(strings.Repeat(`{"body":"m"}`+"\n", 1000))
		Expect(signalled(ctx, command, os.Interrupt, func() {
			Eventually(ctx, func() int { return sh.MessageCount("orders") }).Should(BeNumerically(">", 0))
		})).To(And(exit(130), HaveField("Err", MatchRegexp(`(?m)^(1 message|[1-9][\d,]* messages) stored\.$`))))
	})
})
