package route_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/route"
)

var _ = Describe("A broker's health", func() {
	const (
		ms     = time.Millisecond
		prompt = ms // and the pace of its peers
		late   = 300 * ms
	)
	var (
		h   *route.Health
		now time.Time
	)
	BeforeEach(func() { h, now = route.NewHealth(3), time.Now() })

	stateAfter := func(d time.Duration) route.State {
		now = now.Add(d)
		h.Review(now, prompt)
		return h.State()
	}
	// untilProbe lets time pass until a probe is due, and returns how much.
	untilProbe := func() time.Duration {
		GinkgoHelper()
		start := now
		for !h.Review(now, prompt) {
			if now = now.Add(10 * ms); now.Sub(start) > time.Minute {
				Fail("no probe fell due")
			}
		}
		return now.Sub(start)
	}
	recovers := func() time.Duration {
		GinkgoHelper()
		wait := untilProbe()
		h.Probed(now, true, prompt, prompt)
		Expect(h.State()).To(Equal(route.Healthy))
		return wait
	}

	It("is good at first, and calls for no probe however long the broker is idle", func() {
		Expect(h.Review(now.Add(time.Hour), prompt)).To(BeFalse())
		Expect(h.State()).To(Equal(route.Healthy))
		Expect(h.Rank()).To(BeZero())
	})

	It("has it avoided from the first error, and unavailable from the threshold", func() {
		var states []string
		for range 3 {
			h.Failed(now, false)
			states = append(states, h.State().String())
		}
		Expect(states).To(HaveExactElements("avoided", "avoided", "unavailable"))
	})

	It("counts only errors in a row", func() {
		for range 3 {
			h.Answered(now, prompt, prompt)
			h.Failed(now, false)
		}
		Expect(h.State()).To(Equal(route.Avoided))
	})

	It("has it avoided after 100 ms of silence with a request outstanding, even once that times out", func() {
		h.Begin(now)
		Expect(stateAfter(100 * ms)).To(Equal(route.Healthy))
		Expect(stateAfter(ms)).To(Equal(route.Avoided))
		h.End()
		Expect(stateAfter(time.Second)).To(Equal(route.Avoided))
	})

	It("allows a distant broker a longer silence", func() {
		h.Answered(now, 200*ms, 200*ms)
		h.Begin(now)
		h.Review(now.Add(700*ms), 200*ms)
		Expect(h.State()).To(Equal(route.Healthy))
	})

	It("does not call a broker silent while its answers keep coming", func() {
		h.Begin(now)
		for range 10 {
			Expect(stateAfter(90 * ms)).To(Equal(route.Healthy))
			h.Answered(now, prompt, prompt)
		}
	})

	DescribeTable("judges latency against the peers'", func(latency, peers time.Duration, state route.State) {
		h.Answered(now, latency, peers)
		Expect(h.State()).To(Equal(state))
	},
		Entry("avoiding one that is far slower", late, prompt, route.Avoided),
		Entry("keeping one that is a few milliseconds behind", 20*ms, prompt, route.Healthy),
		Entry("keeping one whose peers are as slow", late, late, route.Healthy),
		Entry("keeping one that has no peers", late, time.Duration(0), route.Healthy),
	)

	It("notices when peers become far faster", func() {
		h.Answered(now, late, late)
		Expect(stateAfter(ms)).To(Equal(route.Avoided))
	})

	It("sets the pace only while it is good and recent", func() {
		h.Answered(now, prompt, 0)
		Expect(h.Pace(now)).To(Equal(prompt))
		Expect(h.Pace(now.Add(time.Minute))).To(BeZero())
		h.Failed(now, false)
		Expect(h.Pace(now)).To(BeZero())
	})

	It("ranks a broker that refuses above one that is silent", func() {
		silent := route.NewHealth(3)
		silent.Failed(now, true)
		h.Failed(now, false)
		Expect([]int{h.Rank(), silent.Rank()}).To(HaveExactElements(1, 2))
	})

	Context("after a failure", func() {
		BeforeEach(func() { h.Failed(now, false) })

		It("asks for one probe at a time", func() {
			untilProbe()
			Expect(h.Review(now.Add(time.Hour), prompt)).To(BeFalse())
		})

		DescribeTable("is not restored, and probes again within a second, if the probe", func(answered bool) {
			for range 5 {
				Expect(untilProbe()).To(BeNumerically("<=", time.Second))
				h.Probed(now, answered, late, prompt)
				Expect(h.State()).NotTo(Equal(route.Healthy))
			}
		},
			Entry("fails", false),
			Entry("is answered late", true),
		)

		It("is restored by a prompt probe, and risks one request until that is answered", func() {
			recovers()
			Expect(h.Rank()).To(BeZero())
			h.Begin(now)
			Expect(h.Rank()).To(Equal(1))
			h.Answered(now, prompt, prompt)
			Expect(h.Rank()).To(BeZero())
		})

		It("leaves the broker out for longer after each relapse, up to 3 s", func() {
			var waits []time.Duration
			for range 6 {
				waits = append(waits, recovers())
				h.Failed(now, false)
			}
			Expect(waits).To(HaveExactElements(250*ms, 500*ms, time.Second, 2*time.Second, 3*time.Second, 3*time.Second))
		})

		It("forgives a broker that has since been well for a while", func() {
			recovers()
			now = now.Add(time.Minute)
			h.Answered(now, prompt, prompt)
			h.Failed(now, false)
			Expect(recovers()).To(Equal(250 * ms))
		})
	})
})
