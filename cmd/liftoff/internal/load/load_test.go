package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestLoad(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Load")
}

var _ = Describe("A histogram", func() {
	It("gives each quantile at most 1% above the exact one", func() {
		random := rand.New(rand.NewPCG(1, 2))
		var h Histogram
		exact := make([]time.Duration, 2000)
		for i := range exact {
			exact[i] = time.Duration(random.Int64() >> random.IntN(63))
			h.Add(exact[i])
		}
		slices.Sort(exact)
		for i, d := range exact {
			Expect(h.Quantile((float64(i)+0.5)/2000) - d).To(And(BeNumerically(">=", 0), BeNumerically("<=", d/100)))
		}
	})

	It("gives zero while empty, and then the longest exactly", func() {
		var h Histogram
		Expect(h.Quantile(0.5)).To(BeZero())
		for _, d := range []time.Duration{0, 1234567, math.MaxInt64} {
			h.Add(d)
			Expect(h.Quantile(1)).To(Equal(d))
		}
	})
})

func TestScheduleCountsAStallAgainstEveryMessageHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		s := &schedule{start: time.Now(), count: 5, rate: 100}
		var waited []time.Duration
		for began, ok := s.next(t.Context()); ok; began, ok = s.next(t.Context()) {
			if waited = append(waited, time.Since(began)); len(waited) == 1 {
				time.Sleep(35 * ms)
			}
		}
		g := NewWithT(t)
		g.Expect(waited).To(HaveExactElements(0*ms, 25*ms, 15*ms, 5*ms, 0*ms))
		g.Expect(time.Since(s.start)).To(Equal(50 * ms))
	})
}
