package promises_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

// firstCheck is past a broker's first check of a transaction, and short of its second.
const firstCheck = 10 * time.Second

func (s *stage) checker(before func()) {
	s.coldProducer(producer.WithGroup("shop"), producer.WithTransactionChecker(func(context.Context, *producer.Message) (producer.Decision, error) {
		before()
		return producer.Commit, nil
	}, topic))
}

// leaveOpen begins transactions from a member of the checker's group that has no checker.
func (s *stage) leaveOpen(transactions int) {
	p := s.coldProducer(producer.WithGroup("shop"))
	for range transactions {
		_, err := p.SendInTransaction(s.ctx, order(), func(context.Context, producer.Result) (producer.Decision, error) {
			return producer.Unknown, nil
		})
		s.Expect(err).NotTo(HaveOccurred())
	}
}

func TestChecks(t *testing.T) {
	spec(t, "all go to the member of a group that has a checker", 1, func(s *stage) {
		s.checker(func() {})
		s.leaveOpen(20)
		time.Sleep(firstCheck)
		s.Expect(s.MessageCount(topic)).To(Equal(20))
	})

	spec(t, "reach a checker whose broker takes 5 s to answer a heartbeat", 1, func(s *stage) {
		s.a.Inject(broker.Latency(5 * time.Second).On(broker.Heartbeats))
		s.checker(func() {})
		time.Sleep(time.Minute + 20*time.Second)
		s.leaveOpen(1)
		time.Sleep(firstCheck)
		s.Expect(s.MessageCount(topic)).To(Equal(1))
	})

	spec(t, "are still answered after a checker has ended many goroutines", 1, func(s *stage) {
		var checks atomic.Int32
		s.checker(func() {
			if checks.Add(1) <= 100 {
				runtime.Goexit()
			}
		})
		s.leaveOpen(101)
		time.Sleep(firstCheck)
		s.Expect(s.MessageCount(topic)).To(Equal(1))
	})
}
