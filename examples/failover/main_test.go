package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestFailover(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Failover example")
}

var _ = Describe("The failover example", func() {
	It("sends through each fault, uses the broker again, and loses no order", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, &out)).To(Succeed())

		const back = "broker-a is back: in use again after "
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		Expect(lines).To(HaveExactElements(
			HavePrefix("broker-a is killed: 100 sends succeeded"), HavePrefix(back),
			HavePrefix("broker-a is frozen: 100 sends succeeded"), HavePrefix(back),
			HavePrefix("broker-a is busy: 100 sends succeeded"), HavePrefix(back),
			ContainSubstring("orders were placed"),
		))

		var placed, held int
		Expect(fmt.Sscanf(lines[len(lines)-1], "%d orders were placed, and the cluster holds %d", &placed, &held)).To(Equal(2))
		Expect(placed).To(BeNumerically(">", 300))
		Expect(held).To(Equal(placed))
	}, SpecTimeout(time.Minute))
})
