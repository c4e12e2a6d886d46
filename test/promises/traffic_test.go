package promises_test

import (
	"context"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// mode starts a send, and has done called with its outcome.
type mode func(ctx context.Context, p *producer.Producer, m *producer.Message, done func(producer.Result, error))

func blocking(ctx context.Context, p *producer.Producer, m *producer.Message, done func(producer.Result, error)) {
	go func() { done(p.Send(ctx, m)) }()
}

func async(ctx context.Context, p *producer.Producer, m *producer.Message, done func(producer.Result, error)) {
	if err := p.SendAsync(ctx, m, done); err != nil {
		done(producer.Result{}, err)
	}
}

func oneway(ctx context.Context, p *producer.Producer, m *producer.Message, done func(producer.Result, error)) {
	go func() { done(producer.Result{}, p.SendOneway(ctx, m)) }()
}

func acknowledgedModes() map[string]mode {
	return map[string]mode{"blocking": blocking, "async": async}
}

type outcome struct {
	producer.Result
	err  error
	took time.Duration
}

type outcomes []outcome

// traffic is sends under way. Calling it waits for all their outcomes.
type traffic func() outcomes

// steadily starts a number of sends a second, however long each takes, and
// returns at once.
func (s *stage) steadily(p *producer.Producer, send mode, perSecond int, d time.Duration, message composer) traffic {
	interval := time.Second / time.Duration(perSecond)
	return s.paced(p, send, int(d/interval), interval, message)
}

// burst starts n sends together.
func (s *stage) burst(p *producer.Producer, send mode, n int, message composer) traffic {
	return s.paced(p, send, n, 0, message)
}

func (s *stage) paced(p *producer.Producer, send mode, n int, interval time.Duration, message composer) traffic {
	all, first := make(outcomes, n), time.Now()
	var pending sync.WaitGroup
	pending.Add(n)
	go func() {
		for i := range all {
			start := first.Add(time.Duration(i) * interval)
			time.Sleep(time.Until(start))
			send(s.ctx, p, message(), func(result producer.Result, err error) {
				all[i] = outcome{result, err, time.Since(start)}
				pending.Done()
			})
		}
	}()
	return func() outcomes {
		pending.Wait()
		return all
	}
}

func (all outcomes) failed() outcomes {
	return slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return o.err == nil })
}

func (all outcomes) slowerThan(limit time.Duration) outcomes {
	return slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return o.took <= limit })
}

func (all outcomes) worst() (worst time.Duration) {
	for _, o := range all {
		worst = max(worst, o.took)
	}
	return worst
}

// shareOf returns the part of the messages that b acknowledged.
func (all outcomes) shareOf(b *broker.Server) float64 {
	count := 0
	for _, o := range all {
		if o.Queue.Broker == b.Name() {
			count++
		}
	}
	return float64(count) / float64(len(all))
}

// expectAll expects every send to have succeeded within a limit.
func (s *stage) expectAll(all outcomes, limit time.Duration) {
	s.t.Helper()
	if failed := all.failed(); len(failed) > 0 {
		s.t.Fatalf("%d of %d sends failed, the first with: %v", len(failed), len(all), failed[0].err)
	}
	if slow := all.slowerThan(limit); len(slow) > 0 {
		s.t.Fatalf("%d of %d sends took over %v, the worst %v", len(slow), len(all), limit, all.worst())
	}
}

// expectStored expects each message to be where its result says.
func (s *stage) expectStored(all outcomes) {
	s.t.Helper()
	type place struct {
		queue  route.Queue
		offset int64
	}
	ids := make(map[place]string)
	for _, m := range s.Messages(topic) {
		ids[place{route.Queue{Topic: topic, Broker: m.Broker, ID: m.QueueID}, m.Offset}] = m.ID
	}
	for _, o := range all {
		if ids[place{o.Queue, o.Offset}] != o.ID {
			s.t.Fatalf("message %s is not at offset %d of %v", o.ID, o.Offset, o.Queue)
		}
	}
}

// expectEvenShares expects a second of sends to be spread over all brokers.
func (s *stage) expectEvenShares(p *producer.Producer) {
	s.t.Helper()
	all := s.steadily(p, blocking, 100, time.Second, order)()
	s.expectAll(all, atOnce)
	for _, b := range s.Brokers() {
		s.Expect(all.shareOf(b)).To(BeNumerically("~", 1/float64(len(s.Brokers())), 0.1), "the share of %s", b.Name())
	}
}
