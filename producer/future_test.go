package producer_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("A mock's future", func() {
	It("waits for its outcome, and cannot be cancelled", func(ctx SpecContext) {
		future, complete := producer.NewFuture()
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(future.Cancel()).To(BeFalse())
		Expect(future.Wait(ended)).Error().To(MatchError(context.Canceled))

		go complete(producer.Result{ID: "A-17"}, nil)
		Expect(future.Wait(ctx)).To(HaveField("ID", "A-17"))
	})

	It("keeps its first outcome", func(ctx SpecContext) {
		future, complete := producer.NewFuture()
		complete(producer.Result{}, &producer.SendError{Err: producer.ErrBufferFull})
		complete(producer.Result{}, nil)

		Expect(future.Done()).To(BeClosed())
		_, err := future.Wait(ctx)
		Expect(err).To(MatchError(producer.ErrBufferFull))
		Expect(producer.MaybeDelivered(err)).To(BeFalse())
	})
})
