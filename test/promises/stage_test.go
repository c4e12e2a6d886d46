// Package promises_test specifies what a producer promises about time: liveness,
// isolation and the budget, on links that are slow or faulty. Every spec runs on
// the network in memory and in virtual time, so its limits are exact and a busy
// machine cannot fail it.
package promises_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

const (
	topic           = "orders"
	queuesPerBroker = 4

	ms = time.Millisecond
	// near is the latency of every link, unless a spec sets another.
	near = ms / 4
	// atOnce bounds a send that waited for no time-out.
	atOnce = 100 * ms
	// failover bounds a send that had to notice another's trouble first.
	failover = 1300 * ms
	// resend bounds a send whose own answer was lost.
	resend = 7 * time.Second
	// comeback is how soon after the end of a fault everything works again.
	comeback = 5 * time.Second
)

// stage is a cluster and a machine for its clients, inside a bubble.
type stage struct {
	*WithT
	*embedded.Cluster
	t       *testing.T
	ctx     context.Context
	network *embedded.Network
	app     *embedded.Machine
	a, b    *broker.Server // b is nil if there is one broker
}

// spec plays a subtest on brokers that all have the topic. The bubble fails it if
// a goroutine is left behind.
func spec(t *testing.T, name string, brokers int, play func(*stage), options ...embedded.Option) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			t.Cleanup(func() { time.Sleep(time.Minute) }) // for the spec's own slow code
			s := &stage{WithT: NewWithT(t), t: t, ctx: t.Context(), network: embedded.NewNetwork()}
			s.app = s.network.NewMachine()
			s.Cluster = embedded.StartForTest(t, append([]embedded.Option{
				embedded.WithNetwork(s.network), embedded.WithBrokers(brokers), embedded.WithTopic(topic, queuesPerBroker),
			}, options...)...)
			if s.a = s.Broker("broker-a"); brokers > 1 {
				s.b = s.Broker("broker-b")
			}
			s.eachLink(func(link *embedded.Link) { link.SetLatency(near) })
			play(s)
		})
	})
}

func (s *stage) link(b *broker.Server) *embedded.Link { return s.app.Link(b.Addr()) }

func (s *stage) eachLink(do func(*embedded.Link)) {
	for _, addr := range s.NameServers() {
		do(s.app.Link(addr))
	}
	for _, b := range s.Brokers() {
		do(s.link(b))
	}
}

func (s *stage) inject(fault broker.Fault) {
	for _, b := range s.Brokers() {
		b.Inject(fault)
	}
}

// coldProducer returns a producer that has not yet touched the network.
func (s *stage) coldProducer(options ...producer.Option) *producer.Producer {
	s.t.Helper()
	p, err := producer.New(append([]producer.Option{
		producer.WithNameServers(s.NameServers()...), producer.WithDialer(s.app.Dial),
	}, options...)...)
	s.Expect(err).NotTo(HaveOccurred())
	s.t.Cleanup(func() { _ = p.Close(s.ctx) }) // which has ended by then
	return p
}

// producer returns one that has been sending to the topic for a second.
func (s *stage) producer(options ...producer.Option) *producer.Producer {
	s.t.Helper()
	p := s.coldProducer(options...)
	s.expectAll(s.steadily(p, blocking, 20, time.Second, order)(), time.Minute)
	return p
}

// keyOn returns a sharding key that lands on a queue of b.
func (s *stage) keyOn(p *producer.Producer, b *broker.Server, queueID int) string {
	s.t.Helper()
	queues, err := p.Queues(s.ctx, topic)
	s.Expect(err).NotTo(HaveOccurred())
	for i := 0; ; i++ {
		key := fmt.Sprint("key-", i)
		if q := queues[route.JavaHash.Index(key, len(queues))]; q.Broker == b.Name() && q.ID == queueID {
			return key
		}
	}
}

// duplicates counts the stored copies beyond the first of each message.
func (s *stage) duplicates() int {
	messages, ids := s.Messages(topic), make(map[string]bool)
	for _, m := range messages {
		ids[m.ID] = true
	}
	return len(messages) - len(ids)
}

// composer makes a new message each time.
type composer func() *producer.Message

func order() *producer.Message { return &producer.Message{Topic: topic, Body: []byte("x")} }

func to(topic string) composer {
	return func() *producer.Message { return &producer.Message{Topic: topic, Body: []byte("x")} }
}

func keyed(key string) composer {
	return func() *producer.Message { return &producer.Message{Topic: topic, Body: []byte("x"), ShardingKey: key} }
}

func pinned(b *broker.Server, queueID int) composer {
	return func() *producer.Message {
		return &producer.Message{Topic: topic, Body: []byte("x"), Queue: &route.Queue{Broker: b.Name(), ID: queueID}}
	}
}
