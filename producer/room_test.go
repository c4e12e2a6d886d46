package producer

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The buffer's room", func() {
	var (
		r                   *room
		small, large, async = space{messages: 1, bytes: 10}, space{messages: 1, bytes: 95}, space{callbacks: 1, messages: 1, bytes: 10}
	)
	BeforeEach(func() { r = newRoom(&config{bufferMessages: 3, bufferBytes: 100}) })

	It("goes to a large message before the small ones that came later", func() {
		Expect(r.tryTake(small)).To(BeTrue())
		first := r.join(large)
		Expect(r.tryTake(small)).To(BeFalse())
		second := r.join(small)

		r.free(small)
		Expect(first.admitted).To(BeClosed())
		Expect(second.admitted).NotTo(BeClosed())
	})

	It("goes to those behind a sender that gives up", func() {
		Expect(r.tryTake(small)).To(BeTrue())
		first, second := r.join(large), r.join(small)
		r.withdraw(first)
		Expect(second.admitted).To(BeClosed())
	})

	It("goes past a sender that waits for callbacks to run", func() {
		Expect(r.tryTake(space{callbacks: 3})).To(BeTrue())
		waiting := r.join(async)
		Expect(r.tryTake(small)).To(BeTrue())
		Expect(waiting.admitted).NotTo(BeClosed())

		r.free(space{callbacks: 1})
		Expect(waiting.admitted).To(BeClosed())
	})

	DescribeTable("is whole again after a sender gives up",
		func(taken space) {
			Expect(r.tryTake(taken)).To(BeTrue())
			r.withdraw(r.join(async))
			r.free(taken)
			Expect(r.left).To(Equal(space{callbacks: 3, messages: 3, bytes: 100}))
		},
		Entry("while it waits for callbacks", space{callbacks: 3}),
		Entry("while it waits for bytes", large),
		Entry("just as it is admitted", small),
	)
})
