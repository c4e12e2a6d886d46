// Package bundled_test runs Apache RocketMQ's official clients, unmodified, against the bundled
// cluster.
package bundled_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

const (
	patience = SpecTimeout(90 * time.Second)
	topic    = "orders"
)

func TestBundled(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Official clients on the bundled cluster")
}

var _ = DescribeTableSubtree("On the bundled cluster", Label("interop"), Ordered, ContinueOnFailure, func(kind peer.Kind, version broker.Version) {
	s := &stage{kind: kind, version: version}

	BeforeAll(func(ctx SpecContext) {
		var err error
		s.client, err = peer.Start(ctx, kind)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(s.client.Close)
	}, NodeTimeout(5*time.Minute))

	BeforeEach(func() { s.startCluster() })

	Describe("a producer", s.describeProducer)
	Describe("a consumer", s.describeConsumer)
	Describe("a client of a secured cluster", s.describeSecurity)
},
	Entry("with the official Go client", peer.Go, broker.Version5),
	Entry("as 4.9, with the Java 4.9 client", peer.Java4, broker.Version4),
	Entry("as 5.x, with the Java 5.x client", peer.Java5, broker.Version5),
)

// A stage is one official client, and the cluster of the spec that is running.
type stage struct {
	kind    peer.Kind
	version broker.Version
	client  peer.Client

	cluster  *embedded.Cluster
	target   peer.Target
	group    string // differs between specs, since a client remembers its groups
	clusters int
}

// startCluster puts the spec on a new cluster of two brokers, each with two queues of topic.
func (s *stage) startCluster(options ...embedded.Option) {
	GinkgoHelper()
	s.cluster = embedded.StartForTest(GinkgoT(), append(options,
		embedded.WithBrokers(2), embedded.WithTopic(topic, 2), embedded.WithBrokerOptions(broker.WithVersion(s.version)))...)
	s.clusters++
	s.target, s.group = peer.Target{NameServers: s.cluster.NameServers()}, fmt.Sprint("group-", s.clusters)
}

func (s *stage) producer(ctx context.Context) peer.Producer {
	GinkgoHelper()
	producer, err := s.client.StartProducer(ctx, s.target, peer.ProducerConfig{Group: s.group, Check: peer.Commit})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(producer.Close)
	return producer
}

// consumer starts a consumer of topic, and returns it with a function that closes it early.
func (s *stage) consumer(ctx context.Context, config peer.ConsumerConfig) (consumer peer.Consumer, leave func()) {
	GinkgoHelper()
	config.Topic, config.Group = topic, s.group
	consumer, err := s.client.StartConsumer(ctx, s.target, config)
	Expect(err).NotTo(HaveOccurred())
	left := false
	leave = func() {
		if !left {
			left = true
			Expect(consumer.Close()).To(Succeed())
		}
	}
	DeferCleanup(leave)
	return consumer, leave
}

func (s *stage) stored() []broker.Message { return s.cluster.Messages(topic) }

func (s *stage) admin() admin.Client { return admin.Client{NameServer: s.target.NameServers[0]} }

func text(body string) peer.Message { return peer.Message{Topic: topic, Body: []byte(body)} }

// numbered returns n messages whose bodies are prefix0, prefix1 and so on.
func numbered(prefix string, n int) []peer.Message {
	messages := make([]peer.Message, n)
	for i := range messages {
		messages[i] = text(fmt.Sprint(prefix, i))
	}
	return messages
}

func withBody(body string) OmegaMatcher { return HaveField("Body", BeEquivalentTo(body)) }

// copiesOf returns a matcher for each message's body.
func copiesOf(messages []peer.Message) []OmegaMatcher {
	matchers := make([]OmegaMatcher, len(messages))
	for i, m := range messages {
		matchers[i] = withBody(string(m.Body))
	}
	return matchers
}
