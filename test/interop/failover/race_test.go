package failover_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// A race gives every producer the same load at the same time, each on a topic of its own.
type race struct {
	runners []*runner
	brokers int
}

type runner struct {
	name, topic string
	send        sendFunc

	mu      sync.Mutex // guards what follows
	sent    int
	pending int
	results map[string]result // by body
}

type result struct {
	outcome
	latency time.Duration
}

// startRace returns once the producers and the given brokers are warm.
func startRace(ctx context.Context, cluster *rocketmq.Cluster, name string, brokers ...*rocketmq.Server) *race {
	r := &race{brokers: len(brokers)}
	for i, p := range producers {
		topic := fmt.Sprintf("%s-%d", name, i)
		for _, b := range brokers {
			Expect(cluster.Admin().PutTopic(ctx, b.Addr(), admin.Topic{Name: topic, Queues: 4})).To(Succeed())
		}
		r.runners = append(r.runners, &runner{name: p.name, topic: topic, send: p.start(ctx, cluster, topic), results: map[string]result{}})
	}
	for _, each := range r.runners {
		for range 4 * len(brokers) {
			first := make(chan outcome, 1)
			each.send("warm-up", false, func(o outcome) { first <- o })
			Eventually(ctx, first).WithPolling(time.Millisecond).Should(Receive())
		}
	}
	r.sendSteadily(time.Second)
	r.await(ctx)
	for _, each := range r.runners {
		clear(each.results)
	}
	return r
}

func (r *runner) offer(async bool) {
	r.mu.Lock()
	r.sent++
	r.pending++
	body := fmt.Sprintf("%0128d", r.sent)
	r.mu.Unlock()

	start := time.Now()
	r.send(body, async, func(o outcome) {
		latency := time.Since(start)
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, again := r.results[body]; !again {
			r.pending--
			r.results[body] = result{o, latency}
		}
	})
}

// sendSteadily starts 200 sync sends a second on each producer.
func (r *race) sendSteadily(d time.Duration) {
	const interval = time.Second / 200
	start := time.Now()
	for due := time.Duration(0); due < d; due += interval {
		time.Sleep(time.Until(start.Add(due)))
		for _, each := range r.runners {
			each.offer(false)
		}
	}
}

// flood offers each producer n async sends in turn, as fast as they are taken, with the fault in
// the middle.
func (r *race) flood(n int, fault func()) {
	for i := range n {
		if i == n/2 {
			fault()
		}
		for _, each := range r.runners {
			each.offer(true)
		}
	}
}

// await waits for the outcome of every send.
func (r *race) await(ctx context.Context) {
	for _, each := range r.runners {
		Eventually(ctx, func() int {
			each.mu.Lock()
			defer each.mu.Unlock()
			return each.pending
		}).Should(BeZero(), "sends of %s with no outcome", each.name)
	}
}
