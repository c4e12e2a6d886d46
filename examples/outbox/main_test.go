package main

import (
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestMain(m *testing.M) {
	if os.Getenv(shopFile) != "" {
		main()
		return
	}
	m.Run()
}

func TestOutbox(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "examples/outbox")
}

var _ = Describe("The outbox example", func() {
	It("delivers the committed orders in order, after an outage and a kill", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, &out)).To(Succeed())
		Expect(out.String()).To(HavePrefix(`The broker is down, and the shop takes orders.
  tea       committed
  ambrosia  rolled back: out of stock
  coffee    committed
  cocoa     committed
The shop is killed. Consumers see 0 orders.
Both restart. The killed relay's lease takes up to 6 s to run out.
Consumers see: tea coffee cocoa`))
	}, SpecTimeout(2*time.Minute))
})
