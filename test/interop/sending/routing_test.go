package sending_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = onOpen("a sharding key", func(s *stage) {
	expectSameQueues := func(ctx context.Context, kind peer.Kind, options ...producer.Option) {
		GinkgoHelper()
		keys := []string{"polygenelubricants", "订单-17", "🚀", "Zürich"} // The first has Java's lowest hash.
		for i := range 60 {
			keys = append(keys, "customer-"+strconv.Itoa(i*7919))
		}
		liftoff, other := s.producer(options...), s.officialProducer(ctx, kind, s.topic)
		for _, key := range keys {
			ours := must(liftoff.Send(ctx, &producer.Message{Topic: s.topic, Body: []byte(key), ShardingKey: key}))
			theirs := must(other.Send(ctx, peer.Sync, peer.Message{Topic: s.topic, Body: []byte(key), ShardingKey: key}))
			Expect(queueOf(ours)).To(Equal(theirs[0].Queue), key)
		}
	}

	BeforeEach(func(ctx SpecContext) {
		// Five queues in all, so that the high bits of a hash count.
		Expect(s.cluster.Admin().PutTopic(ctx, s.cluster.Brokers()[1].Addr(), admin.Topic{Name: s.topic, Queues: 3})).To(Succeed())
	}, NodeTimeout(time.Minute))

	It("lands where the Java producer puts it", patience, func(ctx SpecContext) {
		expectSameQueues(ctx, s.java())
	})

	It("lands where the official Go producer puts it, with the FNV rule", patience, func(ctx SpecContext) {
		expectSameQueues(ctx, peer.Go, producer.WithKeyHash(route.FNVHash))
	})

	It("follows orderTopicConf as the Java producer does", patience, func(ctx SpecContext) {
		s.topic = unique("ledger")
		Expect(s.cluster.PutOrderTopic(ctx, s.topic, 4, "broker-b:2;broker-a:1")).To(Succeed())
		Expect(s.producer().Queues(ctx, s.topic)).To(Equal([]route.Queue{
			{Topic: s.topic, Broker: "broker-b", ID: 0}, {Topic: s.topic, Broker: "broker-b", ID: 1}, {Topic: s.topic, Broker: "broker-a", ID: 0},
		}))
		expectSameQueues(ctx, s.java())
	})
})

var _ = onOpen("a route", func(s *stage) {
	It("comes from the nameservers that an address server lists", patience, func(ctx SpecContext) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, s.cluster.NameServer().Addr())
		}))
		DeferCleanup(server.Close)
		p := newProducer(producer.WithResolver(route.HTTPResolver(server.URL, nil)))
		s.expectRead(ctx, send(ctx, p, s.order(0)))
	})

	It("leaves out a broker where the topic is read-only", patience, func(ctx SpecContext) {
		readOnly := admin.Topic{Name: s.topic, Queues: 2, ReadOnly: true}
		Expect(s.cluster.Admin().PutTopic(ctx, s.cluster.Brokers()[0].Addr(), readOnly)).To(Succeed())
		Expect(s.producer().Queues(ctx, s.topic)).To(HaveExactElements(HaveField("Broker", "broker-b"), HaveField("Broker", "broker-b")))
	})
})

var _ = on(setup{version: rocketmq.V5}, "a broker that shuts down gracefully", func(s *stage) {
	It("says GO_AWAY, and no send fails or is duplicated", patience, func(ctx SpecContext) {
		var toldToGo atomic.Bool
		p := s.producer(producer.WithHooks(producer.Hooks{AfterAttempt: func(e producer.AttemptEvent) {
			if brokerCode(e.Err) == goAway {
				toldToGo.Store(true)
			}
		}}))
		var sent []receipt
		sendOne := func() { sent = append(sent, send(ctx, p, s.order(len(sent)))) }
		for range 8 {
			sendOne()
		}

		broker := s.cluster.Brokers()[1]
		stopped := make(chan error, 1)
		go func() { stopped <- broker.Stop(ctx) }()
		restart := sync.OnceValue(func() error { return broker.Restart(context.WithoutCancel(ctx)) })
		DeferCleanup(restart) // Other specs share the cluster.
		Eventually(ctx, func() <-chan error {
			sendOne()
			return stopped
		}).WithPolling(5 * time.Millisecond).Should(Receive(Succeed()))
		Expect(toldToGo.Load()).To(BeTrue())

		Expect(restart()).To(Succeed())
		s.expectRead(ctx, sent...)
	})
})
