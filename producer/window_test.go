package producer_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
)

// tinyEntry is the bytes that a message with a body of one takes in a batch.
const tinyEntry = 65

func (s *simulation) throttle(perSecond int) {
	a := s.servers["a"]
	a.with(func() { a.perByte = time.Second / time.Duration(perSecond*tinyEntry) })
}

func (s *simulation) flood(n int, key string) {
	for range n {
		s.Expect(s.SendAsync(s.ctx, &producer.Message{Topic: "orders", Body: []byte("x"), ShardingKey: key}, nil)).To(Succeed())
	}
}

// drain returns how long it takes to flush.
func (s *simulation) drain() time.Duration {
	start := time.Now()
	s.Expect(s.Flush(s.ctx)).To(Succeed())
	return time.Since(start)
}

func TestWindowInSimulatedTime(t *testing.T) {
	for _, rate := range []int{100, 1000} {
		for name, key := range map[string]string{"unpinned": "", "pinned": "key"} {
			title := fmt.Sprintf("a flood of %s messages at a broker that takes %d a second", name, rate)
			simulate(t, title+" keeps it busy, fails no blocking send and sends nothing twice", 1, func(s *simulation) {
				s.throttle(rate)
				start := time.Now()
				s.flood(60*rate, key)
				for range 20 {
					s.Expect(s.send().Err).NotTo(HaveOccurred())
				}
				s.drain()
				s.Expect(time.Since(start)).To(BeNumerically("<", 62*time.Second))
				s.Expect(s.Stats().Retries).To(BeZero())
			})
		}
	}

	simulate(t, "a broker that has become slow since the last flood is not swamped by the next", 1, func(s *simulation) {
		s.flood(20_000, "")
		s.drain()
		s.pass(2 * time.Second)
		s.throttle(100)
		s.flood(6000, "")
		s.pass(100 * time.Millisecond)
		s.Expect(s.send().Err).NotTo(HaveOccurred())
		s.drain()
		s.Expect(s.Stats().Retries).To(BeZero())
	})

	for _, latency := range []time.Duration{20 * time.Millisecond, 250 * time.Millisecond, 2 * time.Second} {
		simulate(t, fmt.Sprintf("a broker that is %v away, and not busy, soon gets full batches", latency), 1, func(s *simulation) {
			s.servers["a"].setLatency(latency)
			s.flood(50_000, "")
			s.Expect(s.drain()).To(BeNumerically("<", 30*latency))
		})
	}
}
