package route_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/route"
)

// routeOver gives each broker two queues.
func routeOver(brokers ...string) *route.Route {
	r := &route.Route{Masters: make(map[string]string)}
	for _, b := range brokers {
		r.Masters[b] = b + ":10911"
		r.Queues = append(r.Queues, queue(b, 0), queue(b, 1))
	}
	return r
}

var _ = Describe("A picker", func() {
	const grace = time.Minute
	var (
		p   *route.Picker
		now time.Time
	)
	BeforeEach(func() {
		p, now = route.NewPicker(route.JavaHash, grace), time.Now()
		p.Update(routeOver("a", "b", "c"), now)
	})

	everywhere := func(int) bool { return true }
	// deal returns how many messages each of the six queues gets.
	deal := func(batches int, size func() int, usable func(int) bool) []int {
		GinkgoHelper()
		shares := make([]int, 6)
		for range batches {
			i, ok := p.Next(usable)
			Expect(ok).To(BeTrue())
			n := size()
			p.Count(i, n)
			shares[i] += n
		}
		return shares
	}
	one := func() int { return 1 }
	homes := func() []route.Queue {
		queues := make([]route.Queue, 30)
		for i := range queues {
			queues[i], _ = p.ForKey(fmt.Sprint(i))
		}
		return queues
	}

	It("takes queues in turn for single messages", func() {
		for range 3 {
			Expect(deal(6, one, everywhere)).To(HaveEach(1))
		}
	})

	It("keeps shares within one batch of each other when batches differ in size", func() {
		random := rand.New(rand.NewPCG(1, 2))
		shares := deal(5000, func() int { return 1 + random.IntN(1000) }, everywhere)
		Expect(shares).To(HaveEach(BeNumerically("~", shares[0], 1000)))
	})

	It("skips queues that are not usable, and does not flood them when they are again", func() {
		Expect(deal(4000, one, func(i int) bool { return i >= 2 })).To(Equal([]int{0, 0, 1000, 1000, 1000, 1000}))
		Expect(deal(600, one, everywhere)).To(HaveEach(BeNumerically("~", 100, 5)))
	})

	It("starts at a random queue, so that short-lived producers spread out", func() {
		firsts := make(map[int]bool)
		for range 500 {
			fresh := route.NewPicker(route.JavaHash, 0)
			fresh.Update(routeOver("a", "b"), now)
			i, _ := fresh.Next(everywhere)
			firsts[i] = true
		}
		Expect(firsts).To(HaveLen(4))
	})

	It("has no queue to give without a route or a usable one", func() {
		_, ok := p.Next(func(int) bool { return false })
		Expect(ok).To(BeFalse())
		_, ok = route.NewPicker(route.JavaHash, 0).ForKey("k")
		Expect(ok).To(BeFalse())
	})

	Context("when a broker vanishes", func() {
		var (
			before  []route.Queue
			without *route.Route
		)
		BeforeEach(func() {
			before, without = homes(), routeOver("a", "c")
			Expect(p.Update(without, now)).To(BeTrue())
		})

		It("keeps every key in place, and the broker's address, through the grace", func() {
			Expect(p.Update(without, now.Add(grace-1))).To(BeFalse())
			Expect(homes()).To(Equal(before))
			Expect(p.Addr("b")).To(Equal("b:10911"))
			Expect(p.Has(queue("b", 1))).To(BeTrue())
			Expect(p.Missing()).To(BeTrue())
		})

		It("gives it no other messages", func() {
			Expect(deal(40, one, everywhere)).To(Equal([]int{10, 10, 10, 10, 0, 0}))
		})

		It("moves its keys when the grace ends", func() {
			Expect(p.Update(without, now.Add(grace))).To(BeTrue())
			Expect(homes()).To(HaveEach(BeElementOf(without.Queues)))
			Expect(p.Addr("b")).To(BeEmpty())
			Expect(p.Missing()).To(BeFalse())
		})

		It("keeps keys in place while a second one vanishes and the first returns", func() {
			for _, r := range []*route.Route{routeOver("c"), routeOver("b", "c"), routeOver("a", "b", "c")} {
				p.Update(r, now)
				Expect(homes()).To(Equal(before))
			}
			Expect(p.Missing()).To(BeFalse())
		})
	})

	It("keeps keys in place while a slave acts for their master, until the grace ends", func() {
		before, acting := homes(), routeOver("a", "c")
		acting.Masters["b"] = "slave:10911"
		for _, r := range []*route.Route{acting, routeOver("a", "c"), acting, routeOver("a", "b", "c"), acting} {
			p.Update(r, now)
			Expect(homes()).To(Equal(before))
			Expect(p.Addr("b")).To(Equal("b:10911"))
		}
		p.Update(acting, now.Add(grace))
		Expect(homes()).To(HaveEach(BeElementOf(acting.Queues)))
	})

	It("follows a master that moves", func() {
		before, moved := homes(), routeOver("a", "b", "c")
		moved.Masters["b"] = "elsewhere:10911"
		p.Update(moved, now)
		Expect(homes()).To(Equal(before))
		Expect(p.Addr("b")).To(Equal("elsewhere:10911"))
	})

	It("moves keys at once off a broker that is made read-only", func() {
		r := routeOver("a", "c")
		r.Masters["b"] = "b:10911"
		p.Update(r, now)
		Expect(homes()).To(HaveEach(BeElementOf(r.Queues)))
	})

	It("moves keys at once to a new broker", func() {
		p.Update(routeOver("a", "b", "c", "d"), now)
		Expect(homes()).To(ContainElement(HaveField("Broker", "d")))
	})

	It("moves keys at once off a vanished broker if there is no grace", func() {
		p = route.NewPicker(route.JavaHash, 0)
		p.Update(routeOver("a", "b"), now)
		p.Update(routeOver("b"), now)
		Expect(homes()).To(HaveEach(HaveField("Broker", "b")))
	})
})
