package buffer_test

import (
	"context"
	"errors"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer/internal/buffer"
)

func message(bytes int64) buffer.Amount { return buffer.Amount{Messages: 1, Bytes: bytes} }

func withCallback(bytes int64) buffer.Amount {
	return buffer.Amount{Messages: 1, Bytes: bytes, Callbacks: 1}
}

var _ = Describe("The buffer's room", func() {
	var l *buffer.Limiter
	BeforeEach(func() { l = buffer.NewLimiter(8, 800) })
	expectUnused := func() {
		GinkgoHelper()
		Expect(l.Take(withCallback(1))).To(BeTrue())
		Expect(l.Take(buffer.Amount{Messages: 7, Bytes: 799, Callbacks: 7})).To(BeTrue())
		for _, excess := range []buffer.Amount{{Messages: 1}, {Bytes: 1}, {Callbacks: 1}} {
			Expect(l.Take(excess)).To(BeFalse())
		}
	}

	It("takes a message above its limit only while it is empty", func() {
		Expect(l.Take(message(5000))).To(BeTrue())
		Expect(l.Take(message(1))).To(BeFalse())
		l.Free(message(5000))
		expectUnused()
	})

	It("goes to a large message before the small ones that came later", func() {
		Expect(l.Take(message(500))).To(BeTrue())
		large, small := l.Join(message(800)), l.Join(message(1))
		Expect(small.Admitted()).NotTo(BeClosed())
		Expect(l.Take(message(1))).To(BeFalse())
		l.Free(message(500))
		Expect(large.Admitted()).To(BeClosed())
		Expect(small.Admitted()).NotTo(BeClosed())
	})

	It("goes to those behind a sender that gives up", func() {
		Expect(l.Take(message(500))).To(BeTrue())
		large, small := l.Join(message(800)), l.Join(message(1))
		l.Withdraw(large)
		Expect(small.Admitted()).To(BeClosed())
	})

	It("goes past a sender that waits for callbacks to run", func() {
		Expect(l.Take(buffer.Amount{Callbacks: 8})).To(BeTrue())
		waiting := l.Join(withCallback(1))
		Expect(l.Take(message(1))).To(BeTrue())
		Expect(waiting.Admitted()).NotTo(BeClosed())
		l.Free(buffer.Amount{Callbacks: 1})
		Expect(waiting.Admitted()).To(BeClosed())
	})

	DescribeTable("is whole again after a sender gives up",
		func(taken buffer.Amount) {
			Expect(l.Take(taken)).To(BeTrue())
			l.Withdraw(l.Join(withCallback(100)))
			l.Free(taken)
			expectUnused()
		},
		Entry("waiting for a callback's place", buffer.Amount{Callbacks: 8}),
		Entry("waiting for bytes", message(800)),
		Entry("just as it is admitted", message(1)),
	)

	It("has a reserve of an eighth, past those who wait", func() {
		Expect(l.Take(message(800))).To(BeTrue())
		waiting := l.Join(message(1))
		Expect(l.TakeReserve(message(60))).To(BeTrue())
		Expect(l.TakeReserve(message(41))).To(BeFalse())
		Expect(l.TakeReserve(message(40))).To(BeTrue())
		Expect(waiting.Admitted()).NotTo(BeClosed())
	})

	DescribeTable("has a reserve that takes one message of any size, and then no more",
		func(full, large, least buffer.Amount) {
			Expect(l.Take(full)).To(BeTrue())
			Expect(l.TakeReserve(large)).To(BeTrue())
			Expect(l.TakeReserve(least)).To(BeFalse())
		},
		Entry("in bytes", buffer.Amount{Bytes: 800}, buffer.Amount{Bytes: 5000}, buffer.Amount{Bytes: 1}),
		Entry("in messages", buffer.Amount{Messages: 8}, buffer.Amount{Messages: 50}, buffer.Amount{Messages: 1}),
		Entry("in callbacks", buffer.Amount{Callbacks: 8}, buffer.Amount{Callbacks: 1}, buffer.Amount{Callbacks: 1}),
	)

	It("reaches every one of many senders, and ends whole", func(SpecContext) {
		var senders sync.WaitGroup
		for i := range int64(16) {
			senders.Go(func() {
				for need, n := withCallback(50*i), 0; n < 300; n++ {
					if !l.Take(need) {
						<-l.Join(need).Admitted()
					}
					l.Free(need)
				}
			})
		}
		senders.Wait()
		expectUnused()
	}, SpecTimeout(2*time.Minute))
})

var _ = Describe("A flush group", func() {
	It("is done once it is sealed and its messages are reported", func() {
		g := buffer.NewFlushGroup()
		g.Add(1)
		g.Settle(1)
		Expect(g.Done()).NotTo(BeClosed())
		g.Add(2)
		g.Seal().Add(1)
		g.Settle(1)
		Expect(g.Done()).NotTo(BeClosed())
		g.Settle(1)
		Expect(g.Done()).To(BeClosed())
	})

	It("waits for the groups before it", func() {
		first := buffer.NewFlushGroup()
		first.Add(1)
		third := first.Seal().Seal()
		open := third.Seal()
		Expect(third.Done()).NotTo(BeClosed())
		first.Settle(1)
		Expect(third.Done()).To(BeClosed())
		Expect(open.Done()).NotTo(BeClosed())
	})
})

var _ = Describe("A loss", func() {
	var losses *buffer.Losses
	first, second := errors.New("first"), errors.New("second")
	atOnce := func() error { return nil }
	BeforeEach(func() {
		losses = new(buffer.Losses)
		losses.Add(first)
	})

	It("is reported by flushes that overlap, and not by a later one", func() {
		both := buffer.Loss{Count: 2, First: first}
		Expect(losses.During(func() error {
			losses.Add(second)
			Expect(losses.During(atOnce)).To(Equal(both))
			return nil
		})).To(Equal(both))
		Expect(losses.During(atOnce)).To(BeZero())
	})

	It("outlasts a flush that gives up", func() {
		Expect(losses.During(func() error { return context.Canceled })).Error().To(MatchError(context.Canceled))
		Expect(losses.During(atOnce)).To(Equal(buffer.Loss{Count: 1, First: first}))
	})
})
