package shapes_test

import (
	"bytes"
	"context"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var twoZones = rocketmq.Config{Version: rocketmq.V5, Replication: rocketmq.ActingSlave, Zones: true, Recall: true}

var _ = on("On two brokers in two zones, one with a slave,", twoZones, func(s *stage) {
	It("a producer with a zone sends only there", patience, func(ctx SpecContext) {
		Expect(s.producer(producer.WithZone("broker-b")).Queues(ctx, s.topic)).To(And(HaveLen(2), HaveEach(HaveField("Broker", "broker-b"))))
		Expect(s.producer().Queues(ctx, s.topic)).To(HaveLen(4))
		_, err := s.producer(producer.WithZone("nowhere"), producer.WithTimeout(2*time.Second)).Send(ctx, s.order(0))
		Expect(err).To(MatchError(producer.ErrNoRoute))
	})

	It("a static topic is refused", patience, func(ctx SpecContext) {
		s.topic = unique("static")
		b := s.Brokers()[1]
		Expect(s.Admin().PutStaticTopic(ctx, b.Name(), b.Addr(), s.topic)).To(Succeed())
		Expect(errorOf(s.producer().Send(ctx, s.order(0)))).To(And(beRefusedAtOnce(producer.ErrUnsupported), MatchError(ContainSubstring("static topic"))))
	})

	It("a recall reaches both copies of a timed message whose first answer was lost", patience, func(ctx SpecContext) {
		due := time.Now().Add(10 * time.Second)
		sendTwice := func(body string) producer.Result {
			GinkgoHelper()
			p := s.producer(producer.WithDialer(losingOneAnswer(body)))
			result := must(p.Send(ctx, &producer.Message{Topic: s.topic, Body: []byte(body), DeliverAt: due}))
			Expect(result.Attempts).To(Equal(2))
			return result
		}
		recalled, kept := sendTwice("to be recalled"), sendTwice("to be kept")
		p := s.producer()
		Expect(p.Recall(ctx, recalled.RecallHandle)).To(Succeed())

		Eventually(ctx, s.stored).Should(ContainElements(HaveField("ID", kept.ID), HaveField("ID", kept.ID)))
		Consistently(ctx, s.stored).WithTimeout(time.Second).WithPolling(500 * time.Millisecond).Should(HaveEach(HaveField("ID", kept.ID)))
		Expect(p.Recall(ctx, kept.RecallHandle)).To(MatchError(producer.ErrTooLate))
	})

	It("keys stay with a dead master while its slave acts for it", patience, func(ctx SpecContext) {
		p, m := s.producer(), s.order(0)
		for key := 0; m.ShardingKey == "" || must(p.Send(ctx, m)).Queue.Broker != "broker-a"; key++ {
			m.ShardingKey = strconv.Itoa(key)
		}
		master, slave := s.Replicas()[0], s.Replicas()[1]
		master.Kill()
		Expect(s.Admin().AwaitHost(ctx, s.topic, func(h admin.Host) bool { return h.Addr == slave.Addr() })).To(Succeed())

		m.Timeout = 4 * time.Second
		Eventually(ctx, func() ([]route.Queue, error) {
			Expect(burst(ctx, p, s.orders(100))).To(HaveEach(Succeed()))
			return p.Queues(ctx, s.topic)
		}).Should(HaveEach(HaveField("Broker", "broker-b")))
		result, err := p.Send(ctx, m)
		Expect(err).To(MatchError(context.DeadlineExceeded), "stored in %v", result.Queue)

		m.Timeout = 0
		Expect(s.producer().Send(ctx, m)).To(HaveField("Queue.Broker", "broker-b"), "a producer that never knew the master")
	})
})

// losingOneAnswer returns a dialer whose connections hang up in place of reading the answer to the
// first request that holds text.
func losingOneAnswer(text string) func(context.Context, string, string) (net.Conn, error) {
	var spent atomic.Bool
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &lossyConn{Conn: conn, dooms: func(p []byte) bool { return bytes.Contains(p, []byte(text)) && !spent.Swap(true) }}, nil
	}
}

type lossyConn struct {
	net.Conn
	dooms  func(written []byte) bool
	doomed atomic.Bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.dooms(p) {
		c.doomed.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.doomed.Load() && bytes.Contains(p[:n], []byte("recallHandle")) {
		return 0, net.ErrClosed
	}
	return n, err
}
