package list_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer/internal/list"
)

type item struct{ node list.Node[item] }

var _ = Describe("A list", func() {
	It("agrees with a slice while values move within it, to another and out", func() {
		var (
			random = rand.New(rand.NewPCG(1, 0))
			items  [6]item
			lists  [2]list.List[item]
			models [2][]*item
		)
		for range 1000 {
			v, to := &items[random.IntN(len(items))], random.IntN(len(lists))
			for i := range models {
				models[i] = slices.DeleteFunc(models[i], func(other *item) bool { return other == v })
			}
			switch random.IntN(3) {
			case 0:
				lists[to].PushBack(&v.node, v)
				models[to] = append(models[to], v)
			case 1:
				lists[to].PushFront(&v.node, v)
				models[to] = slices.Insert(models[to], 0, v)
			default:
				v.node.Leave()
			}
			for i, model := range models {
				l := &lists[i]
				Expect(slices.Equal(slices.Collect(l.All()), model)).To(BeTrue())
				Expect(l.Len()).To(Equal(len(model)))
				Expect(v.node.In(l)).To(Equal(slices.Contains(model, v)))
				if len(model) > 0 {
					Expect(l.First()).To(BeIdenticalTo(model[0]))
					Expect(l.Last()).To(BeIdenticalTo(model[len(model)-1]))
				} else {
					Expect([]*item{l.First(), l.Last()}).To(HaveEach(BeNil()))
				}
			}
		}
	})

	It("can be emptied into another while it is walked", func() {
		var (
			items    [3]item
			from, to list.List[item]
		)
		for i := range items {
			from.PushBack(&items[i].node, &items[i])
		}
		for v := range from.All() {
			to.PushBack(&v.node, v)
		}
		Expect(from.Len()).To(BeZero())
		Expect(to.Len()).To(Equal(len(items)))
	})
})
