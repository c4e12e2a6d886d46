package chaos_test

import (
	"math/rand/v2"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

const (
	queuesPerBroker = 2
	ms              = time.Millisecond
)

var topics = []string{"orders", "payments"}

// dice make one goroutine's choices.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// plan is the set-up of one round. Its budgets and buffers are mostly far below the
// defaults, so that they run out within the round.
type plan struct {
	brokers, nameServers int
	version              broker.Version
	tls                  bool

	senders, faults  int
	closeUnderFaults bool
	closePatience    time.Duration

	timeout, asyncTimeout, keyGrace time.Duration
	retries, connections            int
	bufferMessages, bytesEach       int
	unbatched, standardSockets      bool
	retryWhenNotDurable             bool
}

func drawPlan(d dice) plan {
	return plan{
		brokers:     pick(d, 1, 2, 2, 3),
		nameServers: pick(d, 1, 2),
		version:     pick(d, broker.Version4, broker.Version5),
		tls:         d.oneIn(6),

		senders:          pick(d, 4, 8, 16),
		faults:           pick(d, 20, 30, 40),
		closeUnderFaults: d.oneIn(2),
		closePatience:    pick(d, 0, 5*ms, 200*ms),

		timeout:             pick(d, 60*ms, 150*ms, 400*ms),
		asyncTimeout:        pick(d, 100*ms, 400*ms, time.Second),
		keyGrace:            pick(d, 0, 100*ms, time.Minute),
		retries:             pick(d, 0, 1, 2, 2, 4),
		connections:         pick(d, 1, 1, 3),
		bufferMessages:      pick(d, 64, 512, 4096),
		bytesEach:           pick(d, 128, 512),
		unbatched:           d.oneIn(5),
		standardSockets:     d.oneIn(2),
		retryWhenNotDurable: d.oneIn(3),
	}
}

func (p plan) bufferBytes() int { return p.bufferMessages * p.bytesEach }

func (p plan) clusterOptions(addr string) []embedded.Option {
	options := []embedded.Option{
		embedded.WithBrokers(p.brokers),
		embedded.WithNameServers(p.nameServers),
		embedded.WithBrokerOptions(broker.WithAddr(addr), broker.WithVersion(p.version)),
	}
	for _, topic := range topics {
		options = append(options, embedded.WithTopic(topic, queuesPerBroker))
	}
	if p.tls {
		options = append(options, embedded.WithTLS())
	}
	return options
}

func (p plan) producerOptions(cluster *embedded.Cluster) []producer.Option {
	options := []producer.Option{
		producer.WithNameServers(cluster.NameServers()...),
		producer.WithGroup("chaos"),
		producer.WithTimeout(p.timeout),
		producer.WithAsyncTimeout(p.asyncTimeout),
		producer.WithKeyGrace(p.keyGrace),
		producer.WithRetries(p.retries),
		producer.WithConnections(1, p.connections),
		producer.WithBuffer(p.bufferMessages, p.bufferBytes()),
	}
	if p.tls {
		config := cluster.TLSConfig()
		config.ServerName = "localhost" // the certificate does not cover all of 127/8
		options = append(options, producer.WithTLS(config))
	}
	if p.unbatched {
		options = append(options, producer.WithoutBatching())
	}
	if p.standardSockets {
		options = append(options, producer.WithoutNetpoll())
	}
	if p.retryWhenNotDurable {
		options = append(options, producer.WithRetryWhenNotDurable())
	}
	return options
}
