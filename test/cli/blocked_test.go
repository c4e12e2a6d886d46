//go:build unix

package cli_test

import (
	"os"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = DescribeTable("With its output blocked, the first signal ends",
	func(ctx SpecContext, signal os.Signal, code int, note string, args ...string) {
		sh := newShell()
		sh.store(ctx, text(strings.Repeat("x", 1<<20)))
		output, blocked, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer output.Close()
		command, notes := sh.command(args...), gbytes.NewBuffer()
		command.Stdin, command.Stdout, command.Stderr = strings.NewReader(strings.Repeat(`{"body":"m","id":"`+strings.Repeat("7", 1000)+`"}`+"\n", 1000)), blocked, notes
		Expect(command.Start()).To(Succeed())
		defer killWith(ctx, command)()
		blocked.Close()

		Expect(output.Read(make([]byte, 1))).To(Equal(1))
		if args[0] == "send" { // whose receipts for these lines are more than a pipe holds
			Eventually(ctx, func() int { return sh.MessageCount("orders") }).Should(BeNumerically(">", 70))
		}
		Expect(command.Process.Signal(signal)).To(Succeed())
		_ = command.Wait() // The code is checked below.
		Expect(outcome{Code: command.ProcessState.ExitCode(), Err: string(notes.Contents())}).To(exit(code, note))
	},
	Entry("a tail that follows", patience, syscall.SIGTERM, 0, "", "tail", "orders", "-f"),
	Entry("a tail that does not", patience, syscall.SIGTERM, 130, "interrupted", "tail", "orders"),
	Entry("a send, which still accounts for its lines", patience, os.Interrupt, 130, "messages stored.", "send", "orders", "--json"),
)
