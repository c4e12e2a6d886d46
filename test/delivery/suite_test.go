// Package delivery_test specifies how the producer places, retries and reports
// messages, with and without faults, against the bundled cluster.
package delivery_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

const (
	topic           = "orders"
	queuesPerBroker = 4

	// limit ends a spec that hangs.
	limit = SpecTimeout(time.Minute)
	// ample is a budget that only a hang uses up, for specs that are not about time.
	ample = 30 * time.Second
	// brief is a budget that is meant to run out, and how long a spec watches for
	// what must not happen.
	brief = 100 * time.Millisecond
)

func TestDelivery(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(ample)
	SetDefaultEventuallyPollingInterval(2 * time.Millisecond)
	SetDefaultConsistentlyDuration(brief)
	RunSpecs(t, "Delivery")
}

// This clean-up is the first registered, so it runs when all else is closed.
var _ = BeforeEach(func() {
	before := gleak.Goroutines()
	DeferCleanup(func() {
		Eventually(gleak.Goroutines).WithTimeout(10 * time.Second).ShouldNot(gleak.HaveLeaked(before,
			gleak.IgnoringInBacktrace("github.com/cloudwego/netpoll.(*defaultPoll).Wait"),
			gleak.IgnoringCreator("github.com/onsi/ginkgo/v2/internal..."),
		))
	})
})

// cluster is an embedded cluster whose brokers all have the topic.
type cluster struct {
	*embedded.Cluster
	a, b *broker.Server // b is nil if there is one broker
}

func startCluster(brokers int, options ...embedded.Option) cluster {
	GinkgoHelper()
	options = append(options, embedded.WithBrokers(brokers), embedded.WithTopic(topic, queuesPerBroker))
	c := cluster{Cluster: embedded.StartForTest(GinkgoT(), options...)}
	if c.a = c.Broker("broker-a"); brokers > 1 {
		c.b = c.Broker("broker-b")
	}
	return c
}

// coldProducer returns a producer that has not yet touched the network.
func (c cluster) coldProducer(options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	return newProducer(append([]producer.Option{producer.WithNameServers(c.NameServers()...)}, options...)...)
}

// producer returns one that has the topic's route and a connection to each broker.
func (c cluster) producer(ctx context.Context, options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	p := c.coldProducer(options...)
	Eventually(ctx, func() error { return p.Ping(ctx, topic) }).Should(Succeed())
	for _, b := range c.Brokers() {
		Eventually(ctx, b.OpenConnections).Should(BeNumerically(">", 0))
	}
	return p
}

func newProducer(options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	p, err := producer.New(options...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = p.Close(ended()) })
	return p
}

// patient is for specs that count attempts, which a pause of the machine would add to.
func patient() producer.Option { return producer.WithTimeout(ample) }

func (c cluster) inject(f broker.Fault) {
	for _, b := range c.Brokers() {
		b.Inject(f)
	}
}

func (c cluster) each(do func(*broker.Server)) {
	for _, b := range c.Brokers() {
		do(b)
	}
}

// requests counts the send requests that have reached any broker.
func (c cluster) requests() (n int) {
	c.each(func(b *broker.Server) { n += b.RequestCount(broker.Sends) })
	return n
}

func (c cluster) stored() int { return c.MessageCount(topic) }

// numbers returns the numbers of the stored orders, as stored.
func (c cluster) numbers() []int {
	var numbers []int
	for _, m := range c.Messages(topic) {
		numbers = append(numbers, numberOf(m))
	}
	return numbers
}

// order returns a message whose body is its number.
func order(n int) *producer.Message {
	return &producer.Message{Topic: topic, Body: strconv.AppendInt(nil, int64(n), 10)}
}

func numberOf(m broker.Message) int {
	n, err := strconv.Atoi(string(m.Body))
	if err != nil {
		Fail("an order's body is not a number: " + err.Error())
	}
	return n
}

func keyed(key string, m *producer.Message) *producer.Message {
	m.ShardingKey, m.Tag = key, key
	return m
}

// on pins m to the first queue of b.
func on(b *broker.Server, m *producer.Message) *producer.Message {
	m.Queue = &route.Queue{Broker: b.Name()}
	return m
}

func within(budget time.Duration, m *producer.Message) *producer.Message {
	m.Timeout = budget
	return m
}

// keyOn returns a sharding key that lands on b while the topic has these queues.
func keyOn(b *broker.Server, queues []route.Queue) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("key-", i); queues[route.JavaHash.Index(key, len(queues))].Broker == b.Name() {
			return key
		}
	}
}

func queueOf(m broker.Message) route.Queue {
	return route.Queue{Topic: m.Topic, Broker: m.Broker, ID: m.QueueID}
}

func queuesOf(ctx context.Context, p *producer.Producer) []route.Queue {
	GinkgoHelper()
	queues, err := p.Queues(ctx, topic)
	Expect(err).NotTo(HaveOccurred())
	return queues
}

// statsOf is for polling what p thinks of b.
func statsOf(p *producer.Producer, b *broker.Server) func() producer.BrokerStats {
	return func() producer.BrokerStats {
		for _, s := range p.Stats().Brokers {
			if s.Name == b.Name() {
				return s
			}
		}
		return producer.BrokerStats{}
	}
}

func beHealthy() OmegaMatcher { return HaveField("State", route.Healthy) }

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func briefly(ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, brief)
	DeferCleanup(cancel)
	return ctx
}

// upTo returns 0 to n-1.
func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
