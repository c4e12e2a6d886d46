package rocketmq_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// These specs check the harness with the official Go client, with no liftoff code taking part.
func TestHarness(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Harness")
}

const patience = SpecTimeout(5 * time.Minute)

var _ = DescribeTableSubtree("A real cluster", Label("interop"), func(version rocketmq.Version) {
	It("serves its topics on loopback, freezes, and keeps messages across a crash", patience, func(ctx SpecContext) {
		cluster := start(ctx, rocketmq.Config{Version: version, Trace: true})
		broker := cluster.Brokers()[0]
		Expect(cluster.Admin().Route(ctx, "RMQ_SYS_TRACE_TOPIC")).To(HaveLen(2))
		Expect(send(ctx, peer.Target{NameServers: cluster.NameServers()}, "orders")).To(Succeed())
		expectLoopbackOnly(cluster.NameServer(), broker)

		Expect(cluster.PutOrderTopic(ctx, "ledger", 2, "broker-b:1")).To(Succeed())
		for range 4 {
			Expect(send(ctx, peer.Target{NameServers: cluster.NameServers()}, "ledger")).To(Succeed())
		}
		Eventually(ctx, cluster.Admin().MaxOffsets).WithArguments("ledger").
			Should(HaveKeyWithValue(admin.Queue{Broker: "broker-b", ID: 0}, int64(4)))

		Expect(broker.Freeze()).To(Succeed())
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		Expect(cluster.Admin().Count(brief, "orders")).Error().To(HaveOccurred())
		Expect(broker.Thaw()).To(Succeed())
		Eventually(ctx, cluster.Admin().Count).WithArguments("orders").Should(BeEquivalentTo(1))

		broker.Kill()
		Eventually(ctx, cluster.Admin().Route).WithArguments("orders").Should(HaveLen(1))
		Expect(broker.Restart(ctx)).To(Succeed())
		Expect(cluster.Admin().MaxOffsets(ctx, "orders")).To(HaveLen(4))
		Expect(cluster.Admin().Count(ctx, "orders")).To(BeEquivalentTo(1))
	})

	It("enforces accounts and TLS", patience, func(ctx SpecContext) {
		identity, err := rocketmq.SelfSigned()
		Expect(err).NotTo(HaveOccurred())
		identity.Enforce = true
		account := rocketmq.Account{AccessKey: "checkout", SecretKey: "checkout-secret", Topics: map[string]rocketmq.Right{"payroll": rocketmq.Deny}}
		cluster := start(ctx, rocketmq.Config{Version: version, Brokers: 1, TLS: identity, Accounts: []rocketmq.Account{account}})
		Expect(cluster.CreateTopic(ctx, "payroll", 1)).To(Succeed())

		target := peer.Target{NameServers: cluster.NameServers(), AccessKey: account.AccessKey, SecretKey: account.SecretKey, TLS: true}
		Expect(send(ctx, target, "orders")).To(Succeed())
		Expect(send(ctx, target, "payroll")).To(MatchError(ContainSubstring("ermission")))
		Expect(admin.Client{NameServer: cluster.NameServer().Addr()}.Route(ctx, "orders")).Error().To(HaveOccurred())
	})

	It("demands a client certificate", patience, func(ctx SpecContext) {
		identity, err := rocketmq.SelfSigned()
		Expect(err).NotTo(HaveOccurred())
		identity.ClientCAPEM = identity.CertPEM
		client := start(ctx, rocketmq.Config{Version: version, Brokers: 1, TLS: identity}).Admin()

		client.TLS, err = identity.ClientConfig()
		Expect(err).NotTo(HaveOccurred())
		Expect(client.MaxOffsets(ctx, "orders")).To(HaveLen(2))
		client.TLS.Certificates = nil
		Expect(client.MaxOffsets(ctx, "orders")).Error().To(HaveOccurred())
	})
},
	Entry("of 4.9", rocketmq.V4),
	Entry("of 5.x", rocketmq.V5),
)

var _ = It("A 5.x cluster serves through its proxy, and stops gracefully", Label("interop"), patience, func(ctx SpecContext) {
	cluster := start(ctx, rocketmq.Config{Version: rocketmq.V5, Brokers: 1, Proxy: true, GracefulShutdown: true})
	Expect(cluster.PutTopic(ctx, admin.Topic{Name: "plain", Queues: 1, Type: admin.Normal})).To(Succeed())
	Expect(cluster.PutTopic(ctx, admin.Topic{Name: "ordered", Queues: 1, Type: admin.FIFO})).To(Succeed())

	target := peer.Target{NameServers: []string{cluster.Proxy().Addr()}}
	Expect(send(ctx, target, "plain")).To(Succeed())
	Expect(send(ctx, target, "ordered")).To(MatchError(ContainSubstring("FIFO")))
	expectLoopbackOnly(cluster.Proxy())

	broker := cluster.Brokers()[0]
	stopped := make(chan error, 1)
	go func() { stopped <- broker.Stop(ctx) }()
	Eventually(ctx, func() int {
		var refusal *admin.Refusal
		if errors.As(cluster.Admin().Ping(ctx, broker.Addr()), &refusal) {
			return refusal.Code
		}
		return wire.Success
	}).Should(Equal(wire.GoAway))
	Eventually(ctx, stopped).Should(Receive(Succeed()))
})

// expectLoopbackOnly shows that no server has taken its port on every interface, by listening on
// that port at another loopback address, which only Linux has.
func expectLoopbackOnly(servers ...*rocketmq.Server) {
	GinkgoHelper()
	if runtime.GOOS != "linux" {
		return
	}
	for _, server := range servers {
		listener, err := net.Listen("tcp", strings.Replace(server.Addr(), "127.0.0.1", "127.0.0.2", 1))
		Expect(err).NotTo(HaveOccurred(), server.Name())
		Expect(listener.Close()).To(Succeed())
	}
}

// start starts a cluster that has the topic "orders".
func start(ctx context.Context, config rocketmq.Config) *rocketmq.Cluster {
	GinkgoHelper()
	cluster, err := rocketmq.Start(ctx, config)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Close)
	Expect(cluster.CreateTopic(ctx, "orders", 2)).To(Succeed())
	return cluster
}

func send(ctx context.Context, target peer.Target, topic string) error {
	GinkgoHelper()
	client, err := peer.Start(ctx, peer.Go)
	Expect(err).NotTo(HaveOccurred())
	defer client.Close()
	producer, err := client.StartProducer(ctx, target, peer.ProducerConfig{Group: "checkout"})
	Expect(err).NotTo(HaveOccurred())
	defer producer.Close()
	_, err = producer.Send(ctx, peer.Sync, peer.Message{Topic: topic, Body: []byte("A-17")})
	return err
}
