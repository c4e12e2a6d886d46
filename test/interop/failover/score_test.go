package failover_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

const tableHeader = "| RocketMQ | Fault | Producer | Sent | Failed | Lost | Duplicates | p99 | Worst |\n" +
	"|---|---|---|--:|--:|--:|--:|--:|--:|\n"

// A score compares what a producer was told with what a consumer then read.
type score struct {
	producer  string
	latencies []time.Duration // sorted, failures included
	failures  []error
	// lostBy has the broker of each message that was acknowledged and cannot be read.
	lostBy     []string
	duplicates int
	renamed    int
}

func (s score) String() string {
	n := len(s.latencies)
	return fmt.Sprintf("%s | %d | %d | %d | %d | %d ms | %d ms", s.producer, n, len(s.failures), len(s.lostBy), s.duplicates,
		s.latencies[(n*99+99)/100-1].Milliseconds(), s.latencies[n-1].Milliseconds())
}

// score reads every topic with the official Go consumer.
func (r *race) score(ctx context.Context, cluster *rocketmq.Cluster) (scores []score) {
	reader, err := peer.Start(ctx, peer.Go)
	Expect(err).NotTo(HaveOccurred())
	defer reader.Close()

	for _, each := range r.runners {
		var stored []peer.Received
		// A broker indexes a message shortly after it has stored it, and one that was frozen has
		// a backlog. A read is whole if nothing was indexed while it lasted.
		Eventually(ctx, func(g Gomega) {
			g.Expect(cluster.Admin().Route(ctx, each.topic)).To(HaveLen(r.brokers))
			stored, err = reader.ReadAll(ctx, peer.Target{NameServers: cluster.NameServers()}, each.topic)
			g.Expect(err).NotTo(HaveOccurred())
			g.Consistently(cluster.Admin().Count).WithArguments(ctx, each.topic).Should(BeEquivalentTo(len(stored)))
		}).Should(Succeed())
		scores = append(scores, each.score(stored))
	}
	return scores
}

func (r *runner) score(stored []peer.Received) score {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := score{producer: r.name}
	copies := make(map[string]int)
	for _, m := range stored {
		result, measured := r.results[string(m.Body)]
		if !measured {
			continue
		}
		if copies[string(m.Body)]++; copies[string(m.Body)] > 1 {
			s.duplicates++
		}
		if m.ID != result.id {
			s.renamed++
		}
	}
	for body, result := range r.results {
		s.latencies = append(s.latencies, result.latency)
		switch {
		case result.err != nil:
			s.failures = append(s.failures, result.err)
		case copies[body] == 0:
			s.lostBy = append(s.lostBy, result.broker)
		}
	}
	slices.Sort(s.latencies)
	return s
}
