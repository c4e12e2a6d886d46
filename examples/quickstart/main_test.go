package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
)

func TestQuickstart(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Quickstart")
}

var _ = Describe("The quickstart", func() {
	It("prints what its own cluster stored before and after a broker stopped, and reads it back", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, &out, "")).To(Succeed())

		_, stored, _ := strings.Cut(out.String(), "The cluster stored:")
		stored, read, _ := strings.Cut(stored, "A consumer reads:")
		Expect(strings.Count(read, "hello")).To(Equal(6))
		for _, line := range []string{"hello, sync", "hello, async", "hello, oneway", "broker-b  hello 3 after the stop"} {
			Expect(stored).To(ContainSubstring(line))
		}
	}, SpecTimeout(time.Minute))

	It("uses the cluster that it is given", func(ctx SpecContext) {
		cluster := embedded.StartForTest(GinkgoT())
		var out strings.Builder
		Expect(run(ctx, &out, cluster.NameServers()[0])).To(Succeed())
		Expect(out.String()).To(ContainSubstring(`"hello, oneway"`))
		Expect(cluster.WaitMessages(ctx, topic, 3)).To(HaveLen(3))
	}, SpecTimeout(time.Minute))
})
