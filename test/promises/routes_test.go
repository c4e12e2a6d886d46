package promises_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/route"
)

func TestATopicThatGoesFrom8QueuesTo2(t *testing.T) {
	for name, send := range acknowledgedModes() {
		for _, version := range []broker.Version{broker.Version4, broker.Version5} {
			spec(t, fmt.Sprintf("fails no %s send on version %d", name, version), 1, func(s *stage) {
				s.Expect(s.CreateTopic(topic, 8)).To(Succeed())
				p := s.producer()
				key := s.keyOn(p, s.a, 7)
				s.Expect(s.CreateTopic(topic, 2)).To(Succeed())
				free := s.steadily(p, send, 50, 2*time.Second, order)
				ofKey := s.steadily(p, send, 10, 2*time.Second, keyed(key))

				s.expectAll(free(), failover)
				s.expectAll(ofKey(), failover)
				s.Expect(s.duplicates()).To(BeZero())
			}, embedded.WithBrokerOptions(broker.WithVersion(version)))
		}
	}
}

func TestAfterALostConnection(t *testing.T) {
	for name, quiet := range map[string]time.Duration{"at once": 10 * ms, "after a quiet spell": 10 * time.Second} {
		spec(t, "another cluster's broker at the same address gets nothing "+name, 1, func(s *stage) {
			p := s.producer()
			vacated := s.a.Addr()
			s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())
			stranger := embedded.StartForTest(s.t, embedded.WithNetwork(s.network), embedded.WithBrokerOptions(broker.WithAddr(vacated)))
			time.Sleep(quiet)

			s.expectAll(s.steadily(p, blocking, 50, 2*time.Second, order)(), failover)
			s.Expect(stranger.Brokers()[0].ReceivedMessages()).To(BeZero())
		})
	}

	spec(t, "another cluster's broker gets nothing at an address that ours left before it was dialled", 1, func(s *stage) {
		p := s.producer()
		s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())
		time.Sleep(40 * time.Second) // for the periodic refresh of the route
		vacated := s.a.Addr()
		s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())
		stranger := embedded.StartForTest(s.t, embedded.WithNetwork(s.network), embedded.WithBrokerOptions(broker.WithAddr(vacated)))

		s.expectAll(s.steadily(p, blocking, 50, 2*time.Second, order)(), failover)
		s.Expect(stranger.Brokers()[0].ReceivedMessages()).To(BeZero())
	})

	spec(t, "another cluster's broker gets nothing if ours moves while the route is being checked", 1, func(s *stage) {
		p, vacated := s.producer(), s.a.Addr()
		s.app.Link(s.NameServers()[0]).SetLatency(80 * ms)
		s.link(s.a).Disconnect()
		time.Sleep(time.Second)
		sent := s.burst(p, async, 1, order)
		time.Sleep(100 * ms) // The old route is on its way back.
		s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())
		stranger := embedded.StartForTest(s.t, embedded.WithNetwork(s.network), embedded.WithBrokerOptions(broker.WithAddr(vacated)))
		next := s.steadily(p, async, 100, time.Second, order)

		s.expectAll(append(sent(), next()...), failover)
		s.Expect(stranger.Brokers()[0].ReceivedMessages()).To(BeZero())
	})

	spec(t, "another cluster's broker gets none of the keys that wait for one that has left", 2, func(s *stage) {
		p := s.producer()
		key, vacated := s.keyOn(p, s.a, 0), s.a.Addr()
		s.a.Stop()
		stranger := embedded.StartForTest(s.t, embedded.WithNetwork(s.network), embedded.WithBrokerOptions(broker.WithAddr(vacated)))
		waiting := s.steadily(p, async, 10, outage, keyed(key))
		time.Sleep(outage)
		s.Expect(s.a.RestartAt("127.0.0.1:0")).To(Succeed())

		s.expectAll(waiting(), outage+comeback)
		s.Expect(stranger.Brokers()[0].ReceivedMessages()).To(BeZero())
	})

	for name, fault := range map[string]func(*stage){
		"down":   func(s *stage) { s.NameServer(0).Kill() },
		"frozen": func(s *stage) { s.NameServer(0).Freeze() },
	} {
		spec(t, "sends go on though the nameserver is "+name, 1, func(s *stage) {
			p := s.producer()
			fault(s)
			s.link(s.a).Disconnect()
			s.expectAll(s.steadily(p, blocking, 50, 2*time.Second, order)(), failover)
		})
	}
}

func TestABrokersHealth(t *testing.T) {
	spec(t, "is not judged by the faster broker of another topic", 2, func(s *stage) {
		fast, err := s.AddBroker(broker.WithTopic("audit", 1))
		s.Expect(err).NotTo(HaveOccurred())
		fast.DeleteTopic(topic)
		s.link(fast).SetLatency(near)
		s.link(s.a).SetLatency(75 * ms)
		s.link(s.b).SetLatency(75 * ms)
		p := s.coldProducer()
		audits := s.steadily(p, blocking, 20, 9*time.Second, to("audit"))
		s.expectAll(s.steadily(p, blocking, 50, 3*time.Second, order)(), failover)

		s.a.Freeze()
		s.expectAll(s.steadily(p, blocking, 50, 6*time.Second, order)(), failover)
		s.expectAll(audits(), atOnce)
	})

	spec(t, "does not excuse a wait that outlasts a caller's budget", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(4 * time.Second))
		time.Sleep(2 * comeback) // Nothing recent is then known of the other, so this one does not count as slow.
		s.expectAll(s.burst(p, async, 1, pinned(s.a, 0))(), resend)
		s.expectAll(s.steadily(p, blocking, 1000, 2*ms, order)(), 2*failover)
	})

	spec(t, "is in doubt while it takes a new connection and does not serve it", 1, func(s *stage) {
		p := s.producer()
		s.a.PauseAccepting()
		s.link(s.a).Disconnect()
		time.Sleep(time.Second)
		sent := s.burst(p, async, 1, order)
		time.Sleep(failover)
		s.Expect(p.Stats().Brokers[0].State).NotTo(Equal(route.Healthy))
		s.a.ResumeAccepting()
		s.expectAll(sent(), failover+comeback)
	})

	spec(t, "is not judged by a late answer of long ago", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(5500 * ms).Times(1))
		s.expectAll(s.burst(p, async, 1, pinned(s.a, 0))(), resend)
		time.Sleep(comeback)
		s.expectEvenShares(p)
	})

	spec(t, "recovers from a go-away, a failed redial and a late acknowledgement", 2, func(s *stage) {
		p := s.producer()
		s.a.Inject(broker.Latency(30 * ms).Times(1))
		s.a.Inject(broker.Answer(broker.GoAway).Times(1))
		s.link(s.a).Redirect("127.0.0.1:1") // where nothing listens
		late := s.burst(p, async, 1, pinned(s.a, 0))
		time.Sleep(ms)
		for queueID := 1; queueID <= 2; queueID++ { // one meets the go-away, and one the failed dial
			giveUp, cancel := context.WithTimeout(s.ctx, 5*ms)
			_, err := p.Send(giveUp, pinned(s.a, queueID)())
			cancel()
			s.Expect(err).To(MatchError(context.DeadlineExceeded))
		}
		s.expectAll(late(), failover)

		s.link(s.a).Redirect(s.a.Addr())
		s.steadily(p, blocking, 10, comeback, order)()
		s.expectEvenShares(p)
	})
}

func TestProducersThatSendOnce(t *testing.T) {
	spec(t, "share the queue ids evenly, though one broker is slower to dial", 2, func(s *stage) {
		const producers = 400
		s.link(s.a).SetLatency(near + 5*ms/2)
		var counts [queuesPerBroker]int
		for range producers {
			p := s.coldProducer()
			result, err := p.Send(s.ctx, order())
			s.Expect(err).NotTo(HaveOccurred())
			counts[result.Queue.ID]++
			s.Expect(p.Close(s.ctx)).To(Succeed())
		}
		// Chance alone strays this far in fewer than one run in a million.
		s.Expect(counts).To(HaveEach(BeNumerically("~", producers/queuesPerBroker, 48)))
	})
}
