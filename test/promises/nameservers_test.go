package promises_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestNameServers(t *testing.T) {
	spec(t, "that know no broker yet are waited for", 1, func(s *stage) {
		s.a.Unregister()
		time.AfterFunc(2*time.Second, func() { _ = s.a.Register() })
		s.expectAll(s.burst(s.coldProducer(), blocking, 1, order)(), 2500*ms)
	})

	spec(t, "are followed to a new server when the old one stays up, empty", 1, func(s *stage) {
		p := s.producer()
		moved := embedded.StartForTest(s.t, embedded.WithNetwork(s.network), embedded.WithTopic(topic, queuesPerBroker))
		s.app.Link(s.NameServers()[0]).Redirect(moved.NameServers()[0])
		s.a.Stop()
		s.expectAll(s.burst(p, blocking, 1, order)(), failover)
		s.Expect(moved.MessageCount(topic)).To(Equal(1))
	})

	spec(t, "200 ms away fail none of 400 first sends to 400 topics", 1, func(s *stage) {
		s.app.Link(s.NameServers()[0]).SetLatency(200 * ms)
		var topics atomic.Int32
		next := func() *producer.Message { return to(fmt.Sprint("topic-", topics.Add(1)))() }
		s.expectAll(s.burst(s.coldProducer(), blocking, 400, next)(), 2*time.Second)
	})
}

func TestADeletedTopic(t *testing.T) {
	for name, send := range acknowledgedModes() {
		spec(t, "is not brought back by a "+name+" send under WithoutTopicCreation", 2, func(s *stage) {
			p := s.producer(producer.WithoutTopicCreation())
			s.DeleteTopic(topic)
			for _, o := range s.burst(p, send, 20, order)() {
				s.Expect(o.err).To(And(MatchError(producer.ErrTopicNotFound), Not(Satisfy(producer.MaybeDelivered))))
			}
			s.Expect(s.Topics()).To(BeEmpty())
		})
	}
}
