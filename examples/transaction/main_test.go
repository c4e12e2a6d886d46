package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestTransaction(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "examples/transaction")
}

var _ = Describe("The transaction example", func() {
	It("delivers the orders that the database has, one of them after a restart", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, &out)).To(Succeed())
		Expect(out.String()).To(HavePrefix(`tea       commit
ambrosia  rollback
coffee    unknown
Consumers see: tea

The shop restarts, and sends nothing.
Consumers see: tea coffee`))
		Expect(out.String()).NotTo(MatchRegexp("see:.*ambrosia"))
	}, SpecTimeout(time.Minute))
})
