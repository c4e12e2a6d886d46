package relay

import (
	"errors"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/outbox/internal/store"
)

func TestRelay(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "relay")
}

var _ = Describe("A window", func() {
	errFailed := errors.New("failed")

	It("passes on a lane's outcomes in order, with only the first failure to record, whatever order they come in", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		for range 200 {
			w, flights := newWindow(), make([]*flight, 12)
			for i := range flights {
				flights[i] = w.take(store.Entry{ID: int64(i + 1), Lane: 1 + random.Int64N(3)}, 0)
			}
			for _, i := range random.Perm(len(flights)) {
				w.answer(flights[i], []error{nil, nil, errFailed}[random.IntN(3)])
			}
			last, failed := map[int64]int64{}, map[int64]bool{}
			Expect(w.nextOutcomes()).To(HaveLen(len(flights)))
			for _, f := range w.nextOutcomes() {
				Expect(f.ID).To(BeNumerically(">", last[f.Lane]))
				Expect(f.followsFailure).To(Equal(failed[f.Lane]))
				last[f.Lane], failed[f.Lane] = f.ID, failed[f.Lane] || f.err != nil
			}
		}
	})

	It("keeps a lane closed after a failure until that is recorded and the listing is over, and then holds nothing", func() {
		w, next := newWindow(), store.Entry{ID: 2, Lane: 7}
		w.answer(w.take(store.Entry{ID: 1, Lane: 7}, 0), errFailed)
		Expect(w.forget()).To(Equal(1))
		Expect(w.take(next, 0)).To(BeNil())
		w.markRecorded(w.nextOutcomes())
		Expect(w.take(next, 0)).To(BeNil())

		Expect(w.forget()).To(BeZero())
		Expect(w.lanes).To(BeEmpty())
		Expect(w.take(next, 0)).NotTo(BeNil())
		Expect(w.take(next, 0)).To(BeNil())
	})
})
