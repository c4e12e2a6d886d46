package outboxsuite

import (
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
)

func (s *stage) leaseSpecs() {
	It("leave the work to one, which hands it over when it stops", inTime, func(ctx SpecContext) {
		stop := s.relay(s.box)
		s.add(ctx, plain("first"))
		s.awaitEmpty(ctx)
		var bySecond atomic.Int32
		s.relay(s.newOutbox(), beforeSend(func(producer.Message) { bySecond.Add(1) }))
		Consistently(func() int32 {
			s.add(ctx, plain("more"))
			return bySecond.Load()
		}, 2*aWhile).Should(BeZero())

		s.exec(ctx, "UPDATE %s_meta SET lease_until = lease_until + 3600000") // so that it cannot just run out
		stop()
		s.add(ctx, plain("last"))
		s.awaitEmpty(ctx)
		Expect(bySecond.Load()).NotTo(BeZero())
	})

	It("take over from one that hangs, which only makes duplicates when it wakes", inTime, func(ctx SpecContext) {
		messages, bodies := series("k", 20)
		s.add(ctx, messages...)
		hung, woken := make(chan struct{}), make(chan struct{})
		hang, wake := sync.OnceFunc(func() { close(hung) }), sync.OnceFunc(func() { close(woken) })
		defer wake()
		stopFirst := s.relay(s.box, beforeSend(func(m producer.Message) {
			if string(m.Body) == bodies[10] {
				hang()
				<-woken
			}
		}))
		Eventually(ctx, hung).Should(BeClosed())

		s.relay(s.newOutbox())
		s.awaitEmpty(ctx)
		wake()
		Eventually(ctx, func() int { return s.cluster.MessageCount(topic) }).Should(BeNumerically(">", len(messages)))
		stopFirst()
		s.add(ctx, keyed("k", "k-last"))
		s.awaitEmpty(ctx)
		Expect(s.delivered("")()).To(Equal(append(bodies, "k-last")))
	})
}
