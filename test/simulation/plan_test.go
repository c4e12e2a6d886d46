package simulation_test

import (
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/internal/workload"
)

const (
	ms = time.Millisecond

	// blockingBudget is the producer's default, for which the promises are made.
	blockingBudget = 3 * time.Second
	// near is the latency of a link within a data centre.
	near = ms / 4

	queuesPerBroker = 4
	// lastingQueues is how many of a broker's queues outlast every resize, and so
	// can be chosen by senders.
	lastingQueues = 2
)

// plan is the set-up of one seed.
type plan struct {
	version     broker.Version
	nameServers int
	// latency is that of every link but broker-c's, which is always near.
	latency time.Duration

	senders, faults int
	// strangers lets another cluster's broker take an address that one of ours has
	// left. Only a route can reveal that, so then no nameserver fails, and no topic
	// loses its route with its only broker.
	strangers bool

	asyncBudget                  time.Duration
	retries, buffer, connections int
	unbatched                    bool
}

func drawPlan(d workload.Dice) plan {
	p := plan{
		version:     workload.Pick(d, broker.Version4, broker.Version5),
		nameServers: workload.Pick(d, 1, 2),
		latency:     workload.Pick(d, near, near, 5*ms, 40*ms),

		senders:   workload.Pick(d, 2, 4, 4),
		faults:    workload.Pick(d, 2, 4, 8, 12),
		strangers: d.OneIn(4),

		asyncBudget: workload.Pick(d, 15*time.Second, 2*time.Minute),
		retries:     workload.Pick(d, 0, 1, 2, 2, 2, 4),
		buffer:      workload.Pick(d, 64, 65_535, 65_535),
		connections: workload.Pick(d, 1, 1, 1, 3),
	}
	// Far away, a burst for one key would rightly take a round trip for each message.
	p.unbatched = d.OneIn(4) && p.latency == near
	return p
}

type topic struct {
	name    string
	brokers []string
}

// topics gives each topic brokers that are equally far away, since one that is
// much slower than its peers is rightly avoided.
func (p plan) topics() []topic {
	orders := topic{"orders", []string{"broker-a", "broker-b"}}
	if p.latency == near {
		orders.brokers = append(orders.brokers, "broker-c")
	}
	return []topic{orders, {"payments", []string{"broker-b"}}, {"audit", []string{"broker-c"}}}
}

func (p plan) latencyOf(b *broker.Server) time.Duration {
	if b.Name() == "broker-c" {
		return near
	}
	return p.latency
}

func (p plan) producerOptions() []producer.Option {
	options := []producer.Option{
		producer.WithGroup("simulation"),
		producer.WithAsyncTimeout(p.asyncBudget),
		producer.WithRetries(p.retries),
		producer.WithBuffer(p.buffer, 64<<20),
		producer.WithConnections(p.connections, p.connections),
		producer.WithCompression(producer.NoCompression, 0), // which would take most of a seed's time
	}
	if p.unbatched {
		options = append(options, producer.WithoutBatching())
	}
	return options
}
