package shapes_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

func strict(version rocketmq.Version) rocketmq.Config {
	return rocketmq.Config{
		Version: version, Brokers: 1, DefaultBusySettings: true,
		BrokerSettings: map[string]string{"timerWheelEnable": "false", "rejectTransactionMessage": "true"},
	}
}

var _ = on("On 4.9 with default busy settings and features off,", strict(rocketmq.V4), describeStrict)

var _ = on("On 5.x with default busy settings and features off,", strict(rocketmq.V5), func(s *stage) {
	It("a timed message is unsupported", patience, func(ctx SpecContext) {
		p, m := s.producer(), s.order(0)
		m.DeliverAt = time.Now().Add(time.Hour)
		Expect(errorOf(p.Send(ctx, m))).To(beRefusedAtOnce(producer.ErrUnsupported))
	})

	It("a compaction topic refuses a burst without keys, and takes one with them", patience, func(ctx SpecContext) {
		s.topic = unique("compacted")
		Expect(s.PutTopic(ctx, admin.Topic{Name: s.topic, Queues: 1, Compacted: true})).To(Succeed())
		p, keyed := s.producer(), s.orders(200)
		for _, m := range keyed {
			m.Keys = []string{string(m.Body)}
		}
		Expect(burst(ctx, p, keyed)).To(HaveEach(Succeed()))
		refused := And(MatchError(ContainSubstring("key is missing")), Not(Satisfy(producer.MaybeDelivered)))
		Expect(burst(ctx, p, s.orders(200))).To(HaveEach(refused))
		Eventually(ctx, s.stored).Should(HaveLen(len(keyed)))
	})

	// The broker then stores some batches and never answers them.
	It("no message of a flood fails or is lost when the broker pauses", patience, func(ctx SpecContext) {
		p, broker := s.producer(), s.Brokers()[0]
		flooding, stop := context.WithCancel(ctx)
		defer stop()
		var (
			flood sync.WaitGroup
			sent  atomic.Int64
		)
		flood.Go(func() {
			defer GinkgoRecover()
			for m := (&producer.Message{Topic: s.topic, Body: make([]byte, 128)}); flooding.Err() == nil; sent.Add(1) {
				Expect(p.SendAsync(ctx, m, nil)).To(Succeed())
			}
		})
		for _, pause := range []time.Duration{400 * time.Millisecond, 1200 * time.Millisecond, 2 * time.Second} {
			Eventually(ctx, sent.Load).Should(BeNumerically(">", sent.Load()+100_000))
			Expect(broker.Freeze()).To(Succeed())
			time.Sleep(pause)
			Expect(broker.Thaw()).To(Succeed())
		}
		stop()
		flood.Wait()
		thawed := time.Now()
		Expect(p.Flush(ctx)).To(Succeed())
		flushed := time.Since(thawed)
		Eventually(ctx, s.count).Should(BeNumerically(">=", sent.Load()))
		AddReportEntry("flood", fmt.Sprintf("%d sent, %d stored, flushed %v after the last pause", sent.Load(), must(s.count(ctx)), flushed))
	})

	describeStrict(s)

	It("a new producer waits for a nameserver that has just restarted", patience, func(ctx SpecContext) {
		Expect(s.Brokers()[0].Freeze()).To(Succeed())
		Expect(s.NameServer().Restart(ctx)).To(Succeed())
		p, m := s.producer(), s.order(0)
		m.Timeout = 2 * time.Second
		Expect(errorOf(p.Send(ctx, m))).To(And(MatchError(context.DeadlineExceeded), Not(MatchError(producer.ErrTopicNotFound))))
		Expect(s.Brokers()[0].Thaw()).To(Succeed())
		must(p.Send(ctx, s.order(1)))
	})
})

func describeStrict(s *stage) {
	It("a transaction is unsupported", patience, func(ctx SpecContext) {
		p := s.producer()
		_, err := p.SendInTransaction(ctx, s.order(0), func(context.Context, producer.Result) (producer.Decision, error) {
			return producer.Commit, nil
		})
		Expect(err).To(beRefusedAtOnce(producer.ErrUnsupported))
	})

	It("no send fails when a topic goes from 8 queues to 2", patience, func(ctx SpecContext) {
		Expect(s.CreateTopic(ctx, s.topic, 8)).To(Succeed())
		p := s.producer(producer.WithRetries(0))
		Expect(p.Queues(ctx, s.topic)).To(HaveLen(8))
		must(p.Send(ctx, s.order(0)))
		Expect(s.CreateTopic(ctx, s.topic, 2)).To(Succeed())
		for i := range 40 {
			must(p.Send(ctx, s.order(i)))
		}
		Eventually(ctx, s.count).Should(BeNumerically(">=", 40))
	})

	It("a loop of 100,000 oneway sends is stored in full", patience, func(ctx SpecContext) {
		const n = 100_000
		p, m := s.producer(), &producer.Message{Topic: s.topic, Body: make([]byte, 128)}
		began := time.Now()
		for range n {
			if err := p.SendOneway(ctx, m); err != nil {
				Fail(err.Error())
			}
		}
		Expect(p.Flush(ctx)).To(Succeed())
		AddReportEntry("oneway", fmt.Sprintf("written in %v", time.Since(began)))
		Eventually(ctx, s.count).WithTimeout(30 * time.Second).Should(BeEquivalentTo(n))
	})
}
