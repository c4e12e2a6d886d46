package sending_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// A stage is what a spec works on: a shared cluster, and a topic of its own with two queues on
// each broker. Only its setup is known while containers are being declared.
type stage struct {
	setup
	cluster *rocketmq.Cluster
	target  peer.Target
	topic   string
}

var versions = []rocketmq.Version{rocketmq.V4, rocketmq.V5}

// onOpen declares the specs of body for the open cluster of each version.
func onOpen(subject string, body func(*stage)) bool {
	for _, version := range versions {
		on(setup{version: version}, subject, body)
	}
	return true
}

// onGuarded declares the specs of body for the guarded cluster of each version.
func onGuarded(subject string, body func(*stage)) bool {
	for _, version := range versions {
		on(setup{version: version, guarded: true}, subject, body)
	}
	return true
}

func on(setup setup, subject string, body func(*stage)) bool {
	return Describe("On "+string(setup.version)+", "+subject, func() {
		s := &stage{setup: setup}
		BeforeEach(func(ctx SpecContext) {
			s.cluster = clusters.get(setup, func() (*rocketmq.Cluster, error) { return setup.start(ctx) })
			s.target = peer.Target{NameServers: s.cluster.NameServers()}
			if setup.guarded {
				s.target.AccessKey, s.target.SecretKey, s.target.TLS = rocketmq.AdminAccessKey, rocketmq.AdminSecretKey, true
			}
			s.topic = unique("orders")
			Expect(s.cluster.CreateTopic(ctx, s.topic, 2)).To(Succeed())
		}, startPatience)
		body(s)
	})
}

func unique(prefix string) string { return prefix + "-" + rand.Text()[:8] }

// java returns the Java client of the cluster's own version.
func (s *stage) java() peer.Kind {
	if s.version == rocketmq.V4 {
		return peer.Java4
	}
	return peer.Java5
}

func (s *stage) consumers() []peer.Kind { return []peer.Kind{peer.Go, s.java()} }

func (s *stage) inspector(ctx context.Context) peer.Inspector {
	GinkgoHelper()
	return official(ctx, s.java()).(peer.Inspector)
}

// producer returns one that the cluster accepts, unless options say otherwise.
func (s *stage) producer(options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	defaults := []producer.Option{producer.WithNameServers(s.cluster.NameServers()...)}
	if s.guarded {
		defaults = append(defaults, producer.WithTLS(trustingTLS()), producer.WithCredentials(credentialsOf(checkout)))
	}
	return newProducer(append(defaults, options...)...)
}

// newProducer allows for a cold JVM on a busy machine, which would otherwise cause duplicates.
func newProducer(options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	defaults := []producer.Option{producer.WithTimeout(time.Minute), producer.WithDialTimeout(time.Minute)}
	p, err := producer.New(append(defaults, options...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) error { return p.Close(ctx) }, NodeTimeout(time.Minute))
	return p
}

func credentialsOf(a rocketmq.Account) producer.Credentials {
	return producer.Credentials{AccessKey: a.AccessKey, SecretKey: a.SecretKey}
}

// trustingTLS verifies the clusters' certificate, and has one that they accept.
func trustingTLS() *tls.Config {
	GinkgoHelper()
	config, err := must(identity()).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	return config
}

func (s *stage) count(ctx context.Context) (int64, error) {
	return s.cluster.Admin().Count(ctx, s.topic)
}

// read waits until the topic holds n messages, and returns them as an official consumer sees them.
func (s *stage) read(ctx context.Context, kind peer.Kind, n int) []peer.Received {
	GinkgoHelper()
	Eventually(ctx, s.count).Should(BeNumerically(">=", n))
	return must(official(ctx, kind).ReadAll(ctx, s.target, s.topic))
}

// stored returns what the topic holds now.
func (s *stage) stored(ctx context.Context) ([]peer.Received, error) {
	return official(ctx, peer.Go).ReadAll(ctx, s.target, s.topic)
}

// consume starts a push consumer of the topic, in a group of its own.
func (s *stage) consume(ctx context.Context, kind peer.Kind, config peer.ConsumerConfig) peer.Consumer {
	GinkgoHelper()
	config.Topic, config.Group = s.topic, unique("billing")
	consumer := must(official(ctx, kind).StartConsumer(ctx, s.target, config))
	DeferCleanup(consumer.Close)
	return consumer
}

func (s *stage) officialProducer(ctx context.Context, kind peer.Kind, group string) peer.Producer {
	GinkgoHelper()
	p := must(official(ctx, kind).StartProducer(ctx, s.target, peer.ProducerConfig{Group: group}))
	DeferCleanup(p.Close)
	return p
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// errorOf stands in for Gomega's Error, which wants a zero result where a send has its id.
func errorOf[T any](_ T, err error) error { return err }
