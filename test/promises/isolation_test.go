package promises_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

func TestABufferFullOfKeyedMessages(t *testing.T) {
	const buffer = 200
	for fault, strike := range map[string]func(*stage){
		"is dead":          func(s *stage) { s.a.Kill() },
		"is frozen":        func(s *stage) { s.a.Freeze() },
		"is out of reach":  func(s *stage) { s.link(s.a).Partition() },
		"refuses them all": func(s *stage) { s.a.Inject(broker.Answer(broker.SystemBusy)) },
	} {
		spec(t, "whose broker "+fault+" holds up nothing else, and stays bounded", 2, func(s *stage) {
			s.Expect(s.b.CreateTopic("payments", 1)).To(Succeed())
			p := s.producer(producer.WithBuffer(buffer, 1<<20))
			stuckKey, otherKey := s.keyOn(p, s.a, 0), s.keyOn(p, s.b, 0)
			strike(s)
			for range 4 { // these go on offering, and must not take the room of the rest
				s.burst(p, async, buffer, keyed(stuckKey))
			}
			time.Sleep(10 * ms)
			s.Expect(p.Stats().BufferedMessages).To(BeNumerically(">=", buffer))

			for _, send := range acknowledgedModes() {
				for _, message := range []composer{to("payments"), keyed(otherKey), order} {
					s.expectAll(s.steadily(p, send, 20, time.Second, message)(), failover)
				}
			}
			s.Expect(p.SendAsync(s.ctx, keyed(stuckKey)(), nil)).To(MatchError(producer.ErrBufferFull))
			s.Expect(p.Stats().BufferedMessages).To(BeNumerically("<=", 2*buffer))
		})
	}

	spec(t, "gives its reserve to no flood for a broker that has only answered a probe", 2, func(s *stage) {
		p := s.producer(producer.WithBuffer(buffer, 1<<20))
		stuckKey, neighbourKey, otherKey := s.keyOn(p, s.a, 0), s.keyOn(p, s.a, 1), s.keyOn(p, s.b, 0)
		s.link(s.a).SetLatency(10 * ms)
		s.a.Inject(broker.Answer(broker.SystemBusy))
		s.burst(p, async, buffer, keyed(stuckKey))
		time.Sleep(2 * time.Second)
		s.Eventually(func() route.State { return p.Stats().Brokers[0].State }, comeback, ms).Should(Equal(route.Healthy))

		for range buffer {
			_ = p.TrySendAsync(s.ctx, keyed(neighbourKey)(), nil)
		}
		s.expectAll(s.steadily(p, async, 20, time.Second, keyed(otherKey))(), failover)
	})
}

func TestAMessageForAQueueThatDoesNotExist(t *testing.T) {
	for name, start := range map[string]func(*stage) *producer.Producer{
		"is not yet known": func(s *stage) *producer.Producer { return s.coldProducer() },
		"is known":         func(s *stage) *producer.Producer { return s.producer() },
		"cannot be checked": func(s *stage) *producer.Producer {
			defer s.NameServer(0).Freeze()
			return s.producer()
		},
	} {
		spec(t, "holds up no keyed message when the route "+name, 1, func(s *stage) {
			p := start(s)
			misplaced := s.burst(p, async, 1, pinned(s.a, 99))
			time.Sleep(near)
			for _, send := range acknowledgedModes() {
				s.expectAll(s.steadily(p, send, 10, time.Second, keyed("A-17"))(), atOnce)
			}
			s.NameServer(0).Thaw()
			s.Expect(misplaced()[0].err).To(MatchError(producer.ErrNoRoute))
		})
	}
}

func TestARefusedBatch(t *testing.T) {
	spec(t, "leaves its topic's batches small only for a moment", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Answer(broker.MessageIllegal))
		s.Expect(s.burst(p, async, 100, order)().failed()).To(HaveLen(100))
		s.a.ClearFaults()
		s.link(s.a).SetLatency(40 * ms)
		s.expectAll(s.burst(p, async, 100, pinned(s.a, 0))(), 2*failover)
	})
}

func TestATopicWhoseTypeAProxyCannotFind(t *testing.T) {
	noType := broker.AnswerWith(broker.MessageIllegal, "TopicMessageType validate failed, the expected type is UNSPECIFIED, but actual type is NORMAL")
	spec(t, "is not found, unless a later attempt passes", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(noType.Times(1))
		s.expectAll(s.burst(p, blocking, 1, order)(), failover)
		s.a.Inject(noType)
		_, err := p.Send(s.ctx, order())
		s.Expect(err).To(And(MatchError(producer.ErrTopicNotFound), Not(Satisfy(producer.MaybeDelivered))))
	})
}

func TestASecondOfPassingRefusals(t *testing.T) {
	for name, refusal := range map[string]broker.Fault{
		"flow control":     broker.Answer(broker.FlowControl),
		"too few replicas": broker.AnswerWith(broker.SystemError, "in-sync replicas not enough"),
		"busy":             broker.Answer(broker.SystemBusy),
		"unavailable":      broker.Answer(broker.ServiceNotAvailable),
		"go-away":          broker.Answer(broker.GoAway),
	} {
		spec(t, "fails no send: "+name, 1, func(s *stage) {
			p := s.producer()
			s.a.Inject(refusal)
			time.AfterFunc(time.Second, s.a.ClearFaults)
			flood, callers := s.burst(p, async, 1000, order), s.burst(p, blocking, 10, keyed("A-17"))

			s.expectAll(flood(), time.Second+comeback)
			s.expectAll(callers(), 3*time.Second)
			s.Expect(s.duplicates()).To(BeZero())
		})
	}
}
