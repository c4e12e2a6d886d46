package promises_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

// probed returns the last answer to a probe that asks twice a second, and never waits.
func (s *stage) probed(p *producer.Producer, d time.Duration) (r producer.Readiness) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(500 * ms) {
		start := time.Now()
		r = p.Readiness(topic)
		s.Expect(time.Since(start)).To(BeZero())
	}
	return r
}

func TestReadiness(t *testing.T) {
	spec(t, "comes once the route is known, and outlasts the nameservers", 2, func(s *stage) {
		p := s.coldProducer()
		s.Expect(p.Readiness(topic)).To(HaveField("Free", MatchError(producer.ErrNoNameServer)))
		s.Expect(s.probed(p, time.Second)).To(BeZero())
		s.NameServer(0).Kill()
		s.Expect(s.probed(p, 11*time.Minute)).To(BeZero())
	})

	for how, fault := range map[string]func(*broker.Server){"dies": (*broker.Server).Kill, "leaves the route": (*broker.Server).Stop} {
		spec(t, "of an idle producer is lost for keys when one broker "+how+", and for all with the other", 2, func(s *stage) {
			p := s.producer()
			fault(s.a)
			r := s.probed(p, comeback)
			s.Expect(r.Free).To(Succeed())
			s.Expect(r.Keyed).To(MatchError(ContainSubstring("broker-a")))
			s.b.Kill()
			s.Expect(s.probed(p, comeback).Free).To(MatchError(ContainSubstring("broker-b")))

			s.Expect(s.a.Restart()).To(Succeed())
			s.Expect(s.b.Restart()).To(Succeed())
			s.Expect(s.probed(p, comeback)).To(BeZero())
		})
	}

	spec(t, "is lost for keys while a broker in use is frozen", 2, func(s *stage) {
		p := s.producer()
		s.a.Freeze()
		defer s.a.Thaw()
		s.expectAll(s.steadily(p, blocking, 20, comeback, order)(), failover)
		s.Expect(p.Readiness(topic)).To(And(HaveField("Free", BeNil()), HaveField("Keyed", HaveOccurred())))
	})

	spec(t, "says why a topic cannot be sent to", 1, func(s *stage) {
		s.a.SetReadOnly(true)
		p := s.coldProducer(producer.WithoutTopicCreation())
		s.Expect(s.probed(p, time.Second).Keyed).To(MatchError(producer.ErrNoRoute))
		s.Expect(p.Readiness("no such name").Free).To(MatchError(producer.ErrInvalidMessage))
		s.DeleteTopic(topic)
		s.Expect(s.probed(s.coldProducer(producer.WithoutTopicCreation()), 2*time.Second).Free).To(MatchError(producer.ErrTopicNotFound))
		s.Expect(p.Close(s.ctx)).To(Succeed())
		s.Expect(p.Readiness(topic).Free).To(MatchError(producer.ErrClosed))
	})
}
