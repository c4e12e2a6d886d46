package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestObservability(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "examples/observability")
}

var _ = Describe("The observability example", func() {
	It("prints spans that the messages carry, and counts the retry", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, &out)).To(Succeed())

		sends := regexp.MustCompile(`send orders +(\S+)`).FindAllStringSubmatch(out.String(), -1)
		Expect(sends).To(HaveLen(2))
		Expect(out.String()).To(And(
			MatchRegexp(`A-17 +traceparent=00-`+sends[0][1]),
			MatchRegexp(`A-18 +traceparent=00-`+sends[1][1]),
			MatchRegexp(`messaging.client.sent.messages +2\n`),
			MatchRegexp(`liftoff.retried.messages +1\n`),
		))
	}, SpecTimeout(time.Minute))
})
