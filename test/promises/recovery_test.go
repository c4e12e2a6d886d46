package promises_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

const outage = 8 * time.Second

func TestOneOfTwoBrokers(t *testing.T) {
	restart := func(s *stage) { s.Expect(s.a.Restart()).To(Succeed()) }
	clearFaults := func(s *stage) { s.a.ClearFaults() }
	heal := func(s *stage) { s.link(s.a).Heal() }
	for name, fault := range map[string]struct{ begin, end func(*stage) }{
		"is killed":              {func(s *stage) { s.a.Kill() }, restart},
		"is stopped":             {func(s *stage) { s.a.Stop() }, restart},
		"moves":                  {func(s *stage) { s.a.Kill() }, func(s *stage) { s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed()) }},
		"is frozen":              {func(s *stage) { s.a.Freeze() }, func(s *stage) { s.a.Thaw() }},
		"is busy":                {func(s *stage) { s.a.Inject(broker.Answer(broker.SystemBusy).On(broker.AllRequests)) }, clearFaults},
		"is busy for sends only": {func(s *stage) { s.a.Inject(broker.Answer(broker.SystemBusy)) }, clearFaults},
		"is out of reach":        {func(s *stage) { s.link(s.a).Partition() }, heal},
		"hangs up":               {func(s *stage) { s.link(s.a).HangUp(); s.link(s.a).Disconnect() }, heal},
	} {
		spec(t, "fails no send while it "+name+", and has its share again soon after", 2, func(s *stage) {
			p := s.producer()
			fault.begin(s)
			all := s.steadily(p, blocking, 100, outage, order)()
			s.expectAll(all, failover)
			s.expectStored(all)
			s.Expect(len(all.slowerThan(atOnce))).To(BeNumerically("<=", len(all)/100))

			fault.end(s)
			s.expectAll(s.steadily(p, blocking, 10, comeback, order)(), failover)
			s.expectEvenShares(p)
		})
	}

	spec(t, "delays no send of a new producer if it never completes a connect", 2, func(s *stage) {
		s.link(s.a).Partition()
		p := s.coldProducer()
		s.expectAll(s.steadily(p, blocking, 20, outage, order)(), atOnce)
		s.Expect(p.Stats().Retries).To(BeZero())
	})

	spec(t, "gets under 5% of the sends while it answers 300 ms late, and none twice", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(300 * ms)) // probes are answered at once, and so mislead
		all := s.steadily(p, blocking, 200, outage, order)()
		s.expectAll(all, failover)
		s.Expect(all.shareOf(s.a)).To(BeNumerically("<", 0.05))
		s.Expect(s.duplicates()).To(BeZero())
	})
}

func TestTheOnlyBroker(t *testing.T) {
	for how, down := range map[string]func(*broker.Server){"killed": (*broker.Server).Kill, "stopped": (*broker.Server).Stop} {
		for where, addr := range map[string]func(*broker.Server) string{
			"its address":   (*broker.Server).Addr,
			"a new address": func(*broker.Server) string { return "127.0.0.1:0" },
		} {
			spec(t, fmt.Sprintf("fails no blocking send if it is %s, and back at %s a second later", how, where), 1, func(s *stage) {
				p := s.producer()
				down(s.a)
				sends := s.steadily(p, blocking, 100, 2*time.Second, order)
				time.Sleep(time.Second)
				s.Expect(s.a.RestartAt(addr(s.a))).To(Succeed())
				s.expectAll(sends(), 3*time.Second)
				s.expectStored(sends())
				s.Expect(s.duplicates()).To(BeZero())
			})
		}
	}

	spec(t, "is not redialled in a tight loop", 1, func(s *stage) {
		s.a.Kill()
		var dials atomic.Int32
		p := s.coldProducer(dialing(s, func() { dials.Add(1) }))
		s.burst(p, async, 1000, order)
		time.Sleep(outage)
		s.Expect(dials.Load()).To(BeNumerically("<", 10*outage.Seconds()))
	})
}

func TestAKeyWhoseBrokerIsAway(t *testing.T) {
	spec(t, "waits for it through a long outage, and does not move", 2, func(s *stage) {
		const away = 90 * time.Second
		p := s.producer()
		key := s.keyOn(p, s.a, 0)
		s.a.Stop()
		sends := s.steadily(p, async, 1, away, keyed(key))
		time.Sleep(away)
		s.Expect(s.a.Restart()).To(Succeed())
		s.expectAll(sends(), away+comeback)
		s.Expect(sends().shareOf(s.a)).To(BeEquivalentTo(1))
	})
}

func TestAFlood(t *testing.T) {
	spec(t, "is all acknowledged when, of three brokers, one is killed and later one frozen", 3, func(s *stage) {
		const messages = 6000
		p := s.producer()
		flood := s.paced(p, async, messages, ms/100, order)
		time.AfterFunc(20*ms, s.a.Kill)
		time.AfterFunc(40*ms, s.b.Freeze)
		s.expectAll(flood(), failover)
		s.expectStored(flood())
	})
}

func TestABudget(t *testing.T) {
	spec(t, "is shared by a look-up, a dial and an attempt that would each fit in it", 1, func(s *stage) {
		s.eachLink(func(link *embedded.Link) { link.SetLatency(450 * ms) })
		sent := s.burst(s.coldProducer(), blocking, 1, order)()[0]
		s.Expect(sent.err).To(MatchError(context.DeadlineExceeded))
		s.Expect(sent.took).To(BeNumerically("~", 3*time.Second, 20*ms))
	})
}

func TestSlowBrokers(t *testing.T) {
	for brokers := 1; brokers <= 2; brokers++ {
		spec(t, fmt.Sprintf("hold a flood to their pace, with no failure or duplicate, as %d", brokers), brokers, func(s *stage) {
			const rate, buffer, total = 10_000, 2000, 10_000
			s.inject(broker.Throttle(rate / brokers))
			p := s.producer(producer.WithBuffer(buffer, 64<<20))
			before := s.MessageCount(topic)
			for range total {
				s.Expect(p.SendAsync(s.ctx, order(), nil)).To(Succeed())
			}
			s.Expect(s.MessageCount(topic) - before).To(BeNumerically(">=", total-buffer))
			s.Expect(p.Flush(s.ctx)).To(Succeed())
			s.Expect(s.MessageCount(topic) - before).To(Equal(total))
		})

		spec(t, fmt.Sprintf("that answer in half of the budget get one request a message once that is known, as %d", brokers), brokers, func(s *stage) {
			const callers, budget = 50, 3 * time.Second
			p := s.producer(producer.WithoutBatching())
			s.inject(broker.Latency(budget / 2))
			s.expectAll(s.burst(p, blocking, callers, order)(), budget)
			time.Sleep(budget) // for the answers to the extra copies

			before := p.Stats().Requests
			s.expectAll(s.burst(p, blocking, callers, order)(), budget)
			s.Expect(p.Stats().Requests - before).To(BeEquivalentTo(callers))
		})
	}
}
