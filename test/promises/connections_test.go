package promises_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestALostReply(t *testing.T) {
	for brokers := 1; brokers <= 2; brokers++ {
		spec(t, fmt.Sprintf("holds up only its own key, with %d brokers", brokers), brokers, func(s *stage) {
			p := s.producer()
			key, otherKey := s.keyOn(p, s.a, 0), s.keyOn(p, s.a, 1)
			s.a.Inject(broker.LoseReply().Times(1))
			own := s.steadily(p, async, 10, 8*time.Second, keyed(key))
			time.Sleep(10 * ms)
			free := s.steadily(p, async, 100, 8*time.Second, order)
			ofOtherKey := s.steadily(p, async, 10, 8*time.Second, keyed(otherKey))

			s.expectAll(free(), failover)
			s.expectAll(ofOtherKey(), failover)
			s.expectAll(own(), resend)
			s.Expect(s.duplicates()).To(Equal(1))
		})

		spec(t, fmt.Sprintf("holds up only its own request in a flood, with %d brokers", brokers), brokers, func(s *stage) {
			p := s.producer()
			s.a.Inject(broker.LoseReply().Times(1))
			first := s.burst(p, async, 2000, order)
			time.Sleep(atOnce)
			s.expectAll(s.burst(p, async, 10_000, order)(), failover)
			s.expectAll(first(), resend)
		})
	}

	spec(t, "of every request, as from a proxy whose broker is down, holds up no free message for long", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.LoseReply().On(broker.AllRequests))
		flood := s.burst(p, async, 10_000, order)
		s.expectAll(s.steadily(p, async, 100, outage, order)(), failover)
		s.expectAll(flood(), failover)
	})

	spec(t, "is made up for though nothing else is sent", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.LoseReply().Times(1))
		s.expectAll(s.burst(p, async, 1, order)(), resend)
	})
}

func TestConnectionsThatGoSilent(t *testing.T) {
	for name, send := range acknowledgedModes() {
		for brokers := 1; brokers <= 2; brokers++ {
			spec(t, fmt.Sprintf("fail no %s send, with %d brokers", name, brokers), brokers, func(s *stage) {
				p := s.producer()
				key := s.keyOn(p, s.a, 0)
				s.eachLink((*embedded.Link).Silence)
				free := s.steadily(p, send, 20, comeback, order)
				ofKey := s.steadily(p, send, 20, comeback, keyed(key))
				s.expectAll(free(), comeback)
				s.expectAll(ofKey(), comeback)
				s.expectEvenShares(p)
			})
		}

		spec(t, fmt.Sprintf("fail no lone %s send after a quiet spell", name), 1, func(s *stage) {
			p := s.producer()
			time.Sleep(10 * time.Second)
			s.eachLink((*embedded.Link).Silence)
			s.expectAll(s.burst(p, send, 1, order)(), comeback)
		})
	}

	spec(t, "are found soon, though the broker's last answers were very late", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(5 * time.Second))
		s.steadily(p, async, 4, 2*time.Second, order)()
		s.a.ClearFaults()
		s.eachLink((*embedded.Link).Silence)
		accepted := s.a.AcceptedConnections()
		sent := s.burst(p, async, 1, order)
		time.Sleep(comeback)
		s.Expect(s.a.AcceptedConnections()).To(BeNumerically(">", accepted))
		s.expectAll(sent(), 2*comeback)
	})

	spec(t, "hold up no key for long once their broker has moved, though no retry is left", 1, func(s *stage) {
		p := s.producer(producer.WithRetries(0))
		s.eachLink((*embedded.Link).Silence)
		lost := s.burst(p, async, 1, pinned(s.a, 0))
		time.Sleep(100 * ms)
		s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())
		next := s.burst(p, async, 1, pinned(s.a, 0))

		s.expectAll(next(), resend)
		s.Expect(lost().failed()).To(HaveLen(1))
	})

	spec(t, "cost one retry, however many a pool has", 1, func(s *stage) {
		p := s.producer(producer.WithConnections(4, 4), producer.WithRetries(1), producer.WithoutBatching())
		s.expectAll(s.burst(p, blocking, 20, order)(), atOnce) // which uses them all
		s.eachLink((*embedded.Link).Silence)
		s.expectAll(s.burst(p, async, 1, order)(), comeback)
		s.expectAll(s.burst(p, blocking, 20, order)(), failover)
	})

	spec(t, "do not fail the look-up of a new topic", 1, func(s *stage) {
		p := s.producer()
		s.app.Link(s.NameServers()[0]).Silence()
		s.expectAll(s.burst(p, blocking, 1, to("refunds"))(), comeback)
	}, embedded.WithTopic("refunds", 1))

	// The only answers that these two clients expect are to their heartbeats.
	const heartbeat = 30 * time.Second

	spec(t, "are replaced by a oneway sender", 1, func(s *stage) {
		p := s.producer()
		s.eachLink((*embedded.Link).Silence)
		s.steadily(p, oneway, 2, heartbeat+comeback, order)()

		before := s.MessageCount(topic)
		s.expectAll(s.steadily(p, oneway, 10, time.Second, order)(), atOnce)
		time.Sleep(atOnce)
		s.Expect(s.MessageCount(topic) - before).To(BeNumerically(">=", 10))
	})

	spec(t, "are replaced by an idle transaction checker", 1, func(s *stage) {
		s.coldProducer(producer.WithGroup("shop"), producer.WithTransactionChecker(
			func(context.Context, *producer.Message) (producer.Decision, error) { return producer.Commit, nil }, topic))
		time.Sleep(time.Second)
		s.eachLink((*embedded.Link).Silence)
		before := s.a.AcceptedConnections()
		time.Sleep(heartbeat + comeback)
		s.Expect(s.a.AcceptedConnections()).To(Equal(before + 1))

		crashed := s.coldProducer(producer.WithGroup("shop"))
		s.Expect(crashed.SendInTransaction(s.ctx, order(), func(context.Context, producer.Result) (producer.Decision, error) {
			return producer.Unknown, nil
		})).Error().NotTo(HaveOccurred())
		s.Expect(crashed.Close(s.ctx)).To(Succeed())
		time.Sleep(3 * time.Minute) // The broker asks on the dead connection too, until it misses its heartbeats.
		s.Expect(s.MessageCount(topic)).To(Equal(1))
	})
}

func TestAForwarderThatHangsUp(t *testing.T) {
	for _, latency := range []time.Duration{near, 50 * ms} {
		spec(t, fmt.Sprintf("fails no async send while its broker restarts, %v away", latency), 1, func(s *stage) {
			const restart = 5 * time.Second
			s.link(s.a).SetLatency(latency)
			p := s.producer()
			sends := s.steadily(p, async, 100, restart, order)
			s.link(s.a).HangUp()
			s.a.Kill()
			time.Sleep(restart)
			s.Expect(s.a.Restart()).To(Succeed())
			s.link(s.a).Heal()

			s.expectAll(sends(), restart+comeback)
			s.Expect(s.duplicates()).To(BeZero())
		})
	}
}

func TestANarrowLink(t *testing.T) {
	const bandwidth, total = 1 << 20, 20_000_000
	for _, size := range []int{64 << 10, 1 << 20, 4_000_000} {
		spec(t, fmt.Sprintf("is filled by bodies of %d bytes, and small sends pass them", size), 1, func(s *stage) {
			s.link(s.a).SetBandwidth(bandwidth)
			p := s.producer(producer.WithCompression(producer.NoCompression, 0))
			body, count := make([]byte, size), total/size
			large := s.burst(p, async, count, func() *producer.Message { return &producer.Message{Topic: topic, Body: body} })
			small := s.steadily(p, blocking, 4, 20*time.Second, order)

			s.expectAll(small(), 3*time.Second)
			atFullUse := time.Duration(count*size) * time.Second / bandwidth
			s.expectAll(large(), atFullUse*100/80)
			s.Expect(s.duplicates()).To(BeZero())
			s.Expect(p.Stats().Retries).To(BeZero())
		})
	}
}

func TestDistance(t *testing.T) {
	spec(t, "lowers the rate of delayed messages no faster than it grows", 1, func(s *stage) {
		// roundTripsFor returns how many round trips a burst takes, which a longer one must not raise.
		roundTripsFor := func(roundTrip time.Duration) float64 {
			s.link(s.a).SetLatency(roundTrip / 2)
			all := s.burst(s.producer(), async, 1500, func() *producer.Message {
				return &producer.Message{Topic: topic, Body: []byte("x"), DelayLevel: 18}
			})()
			s.expectAll(all, time.Minute)
			return float64(all.worst()) / float64(roundTrip)
		}
		usual := roundTripsFor(170 * ms)
		s.Expect(usual).To(BeNumerically("<", 20), "more would be under 450 messages a second")
		for _, roundTrip := range []time.Duration{210 * ms, 600 * ms} {
			s.Expect(roundTripsFor(roundTrip)).To(BeNumerically("<", 1.1*usual), "at %v", roundTrip)
		}
	})

	spec(t, "does not make a broker that answers within 6 s get a message twice", 1, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(5500 * ms))
		s.expectAll(s.steadily(p, async, 10, 20*time.Second, order)(), time.Minute)
		s.Expect(s.duplicates()).To(BeZero())
	})
}
