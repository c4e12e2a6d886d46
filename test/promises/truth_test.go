package promises_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestALostMessage(t *testing.T) {
	spec(t, "is reported by each of the Flushes that overlap, and by no later one", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Answer(broker.MessageIllegal))
		s.a.Inject(broker.Latency(atOnce))
		var (
			flushes sync.WaitGroup
			reports [2]error
		)
		for i := range reports {
			s.Expect(p.SendAsync(s.ctx, order(), nil)).To(Succeed())
			flushes.Go(func() { reports[i] = p.Flush(s.ctx) })
		}
		flushes.Wait()

		s.Expect(reports).To(HaveEach(BeAssignableToTypeOf(new(producer.UndeliveredError))))
		s.Expect(p.Flush(s.ctx)).To(Succeed())
	})
}

func TestWhatABrokerActsOnOnlyInASingleSend(t *testing.T) {
	const burst = 100
	// requestsFor returns how many requests a burst of messages takes.
	requestsFor := func(s *stage, p *producer.Producer, message composer) int {
		before := s.a.RequestCount(broker.Sends)
		s.expectAll(s.burst(p, async, burst, message)(), time.Second)
		return s.a.RequestCount(broker.Sends) - before
	}
	adding := func(name, value string) producer.Option {
		return producer.WithHooks(producer.Hooks{BeforeSend: func(e *producer.BeforeSendEvent) { e.SetProperty(name, value) }})
	}
	having := func(name, value string) composer {
		return func() *producer.Message {
			return &producer.Message{Topic: topic, Body: []byte("x"), Properties: map[string]string{name: value}}
		}
	}

	for name, value := range map[string]string{
		"_SYS_MSG_PRIORITY_": "3",
		"__STARTDELIVERTIME": strconv.FormatInt(time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC).UnixMilli(), 10),
	} {
		spec(t, "travels alone when a hook adds "+name, 1, func(s *stage) {
			s.Expect(requestsFor(s, s.producer(adding(name, value)), order)).To(Equal(burst))
		})
		spec(t, "travels alone when the message has "+name, 1, func(s *stage) {
			s.Expect(requestsFor(s, s.producer(), having(name, value))).To(Equal(burst))
		})
	}
	spec(t, "does not include other properties", 1, func(s *stage) {
		s.Expect(requestsFor(s, s.producer(adding("traceparent", "1")), having("region", "north"))).To(BeNumerically("<", burst/2))
	})
}

func TestACompactionTopic(t *testing.T) {
	const balances = "balances"
	keyless := to(balances)
	withKey := func() *producer.Message {
		m := keyless()
		m.Keys = []string{"account"}
		return m
	}
	for name, send := range acknowledgedModes() {
		spec(t, "refuses every "+name+" message of a burst that has no keys, and stores those among them that have", 1, func(s *stage) {
			p := s.coldProducer()
			sound, refused := s.burst(p, send, 200, withKey), s.burst(p, send, 200, keyless)
			s.expectAll(sound(), time.Second)
			for _, o := range refused() {
				s.Expect(o.err).To(And(MatchError(ContainSubstring("key is missing")), Not(Satisfy(producer.MaybeDelivered))))
			}
			s.Expect(s.MessageCount(balances)).To(Equal(200))
			_, err := p.SendBatch(s.ctx, []*producer.Message{withKey(), keyless()})
			s.Expect(err).To(MatchError(ContainSubstring("key is missing")))
		}, embedded.WithBrokerOptions(broker.WithCompactionTopic(balances, 2)))
	}
}

func TestABatchThatMeetsAChangeOfDLedgerLeader(t *testing.T) {
	spec(t, "is in doubt, though later attempts are refused outright", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.AnswerWith(broker.SystemBusy, "[PC_SYNCHRONIZED]broker busy, start flow control for a while").Times(1))
		s.a.Inject(broker.Answer(broker.ServiceNotAvailable))
		_, err := p.SendBatch(s.ctx, []*producer.Message{order(), order()})
		s.Expect(err).To(Satisfy(producer.MaybeDelivered))
		_, err = p.SendBatch(s.ctx, []*producer.Message{order(), order()})
		s.Expect(err).To(And(HaveOccurred(), Not(Satisfy(producer.MaybeDelivered))))
	})
}
