package promises_test

import (
	"context"
	"encoding/base64"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

const reminderDelay = time.Minute + 300*ms

func reminder() *producer.Message {
	m := order()
	m.DeliverAt = time.Now().Add(reminderDelay)
	return m
}

// sendTwice returns the handle of a reminder that both brokers have been sent.
func (s *stage) sendTwice(p *producer.Producer) string {
	s.t.Helper()
	for range 10 {
		result, err := p.Send(s.ctx, reminder())
		s.Expect(err).NotTo(HaveOccurred())
		if result.Attempts > 1 {
			return result.RecallHandle
		}
		s.Expect(p.Recall(s.ctx, result.RecallHandle)).To(Succeed())
	}
	s.t.Fatal("no reminder met the fault")
	return ""
}

// delivered returns how many messages arrive until every reminder is due.
func (s *stage) delivered() int {
	before := s.MessageCount(topic)
	time.Sleep(2 * reminderDelay)
	return s.MessageCount(topic) - before
}

func TestARecall(t *testing.T) {
	for how, fault := range map[string]func(*stage){
		"lost the connection": func(s *stage) { s.a.Inject(broker.LoseConnection().Times(1)) },
		"lost the answer":     func(s *stage) { s.a.Inject(broker.LoseReply().Times(1)) },
		"froze": func(s *stage) {
			s.a.Freeze()
			time.AfterFunc(2*time.Second, s.a.Thaw)
		},
	} {
		spec(t, "reaches the copy on a broker that "+how, 2, func(s *stage) {
			p := s.producer()
			s.expectAll(s.burst(p, blocking, 8, reminder)(), atOnce) // Both brokers have now shown that they have timers.
			s.Purge()
			fault(s)
			s.b.Inject(broker.Answer(broker.SystemBusy).On(broker.Recalls).Times(1))
			var handles []string
			for _, o := range s.burst(p, blocking, 4, reminder)() {
				handles = append(handles, o.RecallHandle)
			}
			s.Expect(p.Stats().Retries).NotTo(BeZero())
			for _, handle := range handles {
				s.Expect(s.coldProducer().Recall(s.ctx, handle)).To(Succeed())
			}
			s.Expect(s.delivered()).To(BeZero())
		})
	}

	spec(t, "names the broker that did not take it, and withdraws the other copy", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.LoseConnection().Times(1))
		handle := s.sendTwice(p)
		s.link(s.a).Partition()
		s.Expect(p.Recall(s.ctx, handle)).To(And(
			MatchError(producer.ErrNoAnswer), MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("broker-a"))))
		s.Expect(s.delivered()).To(Equal(1))
	})

	for name, send := range acknowledgedModes() {
		spec(t, "withdraws a message whose "+name+" send ended in doubt, by a handle of RocketMQ's form", 1, func(s *stage) {
			p := s.producer(producer.WithRetries(0))
			s.a.Inject(broker.LoseConnection().Times(1))
			o := s.burst(p, send, 1, reminder)()[0]
			s.Expect(o.err).To(And(MatchError(producer.ErrNoAnswer), Satisfy(producer.MaybeDelivered)))
			s.Expect(base64.URLEncoding.DecodeString(o.RecallHandle)).To(MatchRegexp(`^v1 orders broker-a \d+ %s$`, o.ID))
			s.Expect(p.Recall(s.ctx, o.RecallHandle)).To(Succeed())
			s.Expect(s.delivered()).To(BeZero())
		})
	}

	spec(t, "has no handle for a message that no broker has", 1, func(s *stage) {
		s.a.Inject(broker.Answer(broker.MessageIllegal))
		s.Expect(s.burst(s.coldProducer(), blocking, 1, reminder)()[0].RecallHandle).To(BeEmpty())
	})

	spec(t, "keeps the broker's own handle when both copies are there", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.LoseConnection().Times(1))
		handle := s.sendTwice(p)
		s.Expect(base64.URLEncoding.DecodeString(handle)).To(MatchRegexp(`^v1 orders broker-a \d+001 `))
		s.Expect(p.Recall(s.ctx, handle)).To(Succeed())
		s.Expect(s.delivered()).To(BeZero())
	})

	for how, fault := range map[string]func(*stage){
		"a silent connection": func(s *stage) { s.link(s.a).Silence() },
		"a broker that moves": func(s *stage) {
			s.a.Kill()
			time.AfterFunc(time.Second, func() { _ = s.a.RestartAt("127.0.0.1:0") })
		},
	} {
		spec(t, "gets past "+how, 1, func(s *stage) {
			p := s.producer()
			handle := s.burst(p, blocking, 1, reminder)()[0].RecallHandle
			fault(s)
			s.Expect(p.Recall(s.ctx, handle)).To(Succeed())
			s.Expect(s.delivered()).To(BeZero())
		})
	}

	spec(t, "is too late, at once, in the last moments before delivery", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.LoseConnection().Times(1))
		handle := s.sendTwice(p)
		time.Sleep(reminderDelay - atOnce)
		start := time.Now()
		s.Expect(p.Recall(s.ctx, handle)).To(MatchError(producer.ErrTooLate))
		s.Expect(time.Since(start)).To(BeNumerically("<", atOnce))
	})
}
