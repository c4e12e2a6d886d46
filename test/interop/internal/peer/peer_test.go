package peer_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// These specs check the instruments against each other, with no liftoff code taking part.
func TestPeers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Official clients")
}

var _ = DescribeTableSubtree("On real RocketMQ", Label("interop"), Ordered, ContinueOnFailure, func(version rocketmq.Version) {
	var cluster *rocketmq.Cluster
	var target peer.Target

	BeforeAll(func(ctx SpecContext) {
		var err error
		cluster, err = rocketmq.Start(ctx, rocketmq.Config{Version: version, FastTransactionChecks: true})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Close)
		target = peer.Target{NameServers: cluster.NameServers()}
	}, NodeTimeout(5*time.Minute))

	for _, kind := range peer.Kinds() {
		Describe("the "+string(kind)+" client", func() {
			describeClient(kind, func() (*rocketmq.Cluster, peer.Target) { return cluster, target })
		})
	}
},
	Entry("4.9", rocketmq.V4),
	Entry("5.x", rocketmq.V5),
)

func describeClient(kind peer.Kind, current func() (*rocketmq.Cluster, peer.Target)) {
	const patience = SpecTimeout(90 * time.Second)
	var (
		client   peer.Client
		producer peer.Producer
		target   peer.Target
		topic    string
		specs    int
	)

	BeforeAll(func(ctx SpecContext) {
		var err error
		client, err = peer.Start(ctx, kind)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(client.Close)
	})

	BeforeEach(func(ctx SpecContext) {
		var cluster *rocketmq.Cluster
		cluster, target = current()
		specs++
		topic = fmt.Sprint(strings.NewReplacer(" ", "-", ".", "-").Replace(string(kind)), "-", specs)
		Expect(cluster.CreateTopic(ctx, topic, 2)).To(Succeed())
		var err error
		producer, err = client.StartProducer(ctx, target, peer.ProducerConfig{Group: topic, Check: peer.Commit})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(producer.Close)
	})

	text := func(body string) peer.Message { return peer.Message{Topic: topic, Body: []byte(body)} }
	stored := func(ctx context.Context) ([]peer.Received, error) { return client.ReadAll(ctx, target, topic) }
	consume := func(ctx context.Context, config peer.ConsumerConfig) peer.Consumer {
		GinkgoHelper()
		config.Topic, config.Group = topic, topic
		consumer, err := client.StartConsumer(ctx, target, config)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(consumer.Close)
		return consumer
	}
	withBody := func(body string) OmegaMatcher { return HaveField("Body", BeEquivalentTo(body)) }

	It("reads back what it sent in each mode, where it was acknowledged", patience, func(ctx SpecContext) {
		m := peer.Message{
			Topic: topic, Body: bytes.Repeat([]byte("订单"), 1000), Tag: "paid", Keys: []string{"a", "b"},
			Properties: map[string]string{"city": "Zürich"},
		}
		var expected []OmegaMatcher
		for _, mode := range []peer.SendMode{peer.Sync, peer.Async, peer.Batch} {
			sent, err := producer.Send(ctx, mode, m, m)
			Expect(err).NotTo(HaveOccurred())
			Expect(sent).To(HaveLen(2))
			for _, s := range sent {
				expected = append(expected, And(
					HaveField("Queue", s.Queue), HaveField("Offset", s.Offset), HaveField("OffsetID", s.OffsetID),
					HaveField("Body", m.Body), HaveField("Tag", m.Tag), HaveField("Keys", m.Keys),
					HaveField("Properties", HaveKeyWithValue("city", "Zürich"))))
			}
		}
		Expect(producer.Send(ctx, peer.Oneway, text("oneway"))).To(BeEmpty())
		Eventually(ctx, stored).Should(ConsistOf(append(expected, withBody("oneway"))))
	})

	DescribeTable("consumes the tags it subscribed to", func(ctx SpecContext, mode peer.ConsumeMode) {
		wanted, other := text("wanted"), text("other")
		wanted.Tag, other.Tag, wanted.ShardingKey = "A", "B", "key"
		sent, err := producer.Send(ctx, peer.Sync, other, wanted)
		Expect(err).NotTo(HaveOccurred())
		consumer := consume(ctx, peer.ConsumerConfig{Mode: mode, Tags: "A"})
		Eventually(ctx, consumer.Received).Should(ConsistOf(And(HaveField("ID", sent[1].ID), HaveField("Queue", sent[1].Queue))))
	},
		Entry("by push", patience, peer.Push),
		Entry("by pull", patience, peer.Pull),
		Entry("in order", patience, peer.Ordered),
		Entry("by broadcast", patience, peer.Broadcast),
	)

	It("saves its group's offsets", patience, func(ctx SpecContext) {
		sent, err := producer.Send(ctx, peer.Sync, text("seen"))
		Expect(err).NotTo(HaveOccurred())
		consumer := consume(ctx, peer.ConsumerConfig{})
		Eventually(ctx, consumer.Received).Should(HaveLen(1))
		cluster, _ := current()
		Eventually(ctx, cluster.Admin().GroupOffsets).WithArguments(topic, topic).Should(HaveKeyWithValue(sent[0].Queue, int64(1)))
	})

	DescribeTable("gets a message again after failing it", func(ctx SpecContext, mode peer.ConsumeMode) {
		Expect(producer.Send(ctx, peer.Sync, text("hard"))).To(HaveLen(1))
		consumer := consume(ctx, peer.ConsumerConfig{Mode: mode, Failures: 1})
		Eventually(ctx, consumer.Received).Should(HaveExactElements(HaveField("Redeliveries", 0), HaveField("Redeliveries", 1)))
	},
		Entry("by push", patience, peer.Push),
		Entry("in order", patience, peer.Ordered),
	)

	It("gets a delayed message late", patience, func(ctx SpecContext) {
		m := text("late")
		m.DelayLevel = 1
		due := time.Now().Add(time.Second).Truncate(time.Millisecond)
		Expect(producer.Send(ctx, peer.Sync, m)).To(HaveLen(1))
		Eventually(ctx, stored).Should(ConsistOf(HaveField("StoredAt", BeTemporally(">=", due))))
	})

	It("commits, rolls back and answers checks", patience, func(ctx SpecContext) {
		for _, decision := range []peer.Decision{peer.Rollback, peer.Commit, peer.Unknown} {
			Expect(producer.SendInTransaction(ctx, text(string(decision)), decision)).Error().NotTo(HaveOccurred())
		}
		Eventually(ctx, producer.Checked).Should(ContainElement(withBody("UNKNOWN")))
		Eventually(ctx, stored).Should(ContainElements(withBody("COMMIT"), withBody("UNKNOWN")))
		Expect(stored(ctx)).NotTo(ContainElement(withBody("ROLLBACK")))
	})

	It("gets a reply to a request", patience, func(ctx SpecContext) {
		consume(ctx, peer.ConsumerConfig{ReplyPrefix: "re: "})
		Expect(producer.Request(ctx, text("hello"), 30*time.Second)).To(withBody("re: hello"))
	})
}
