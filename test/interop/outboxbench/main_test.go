package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestOutboxBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "outboxbench")
}

var _ = Describe("The outbox's benchmark", func() {
	It("measures every figure", func(ctx SpecContext) {
		figures, err := measure(ctx, settings{backlog: 200, runs: 1, watch: 100 * time.Millisecond})
		Expect(figures, err).To(HaveLen(14))
		for _, f := range figures {
			Expect(f.value).To(MatchRegexp(`^(p50 )?\d`), f.name)
		}
	}, SpecTimeout(5*time.Minute))

	It("fails when a target is missed", func() {
		var out strings.Builder
		Expect(report(&out, []figure{{"met", "2", "at least 1", false}})).To(Succeed())
		Expect(report(&out, []figure{{"slow", "0", "at least 1", true}})).NotTo(Succeed())
		Expect(out.String()).To(Equal("met  2  at least 1\nslow  0  at least 1: MISSED\n"))
	})
})
