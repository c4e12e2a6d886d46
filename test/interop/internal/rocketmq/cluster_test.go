package rocketmq_test

import (
	"context"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// These specs check what the suites that use the harness would not notice.
func TestHarness(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Harness", Label("interop"))
}

// patience allows for Maven's first download.
const patience = SpecTimeout(10 * time.Minute)

var _ = DescribeTable("Real servers listen on loopback alone", func(ctx SpecContext, config rocketmq.Config) {
	if runtime.GOOS != "linux" {
		Skip("only Linux has a second loopback address")
	}
	cluster := start(ctx, config)
	servers := append(cluster.Brokers(), cluster.NameServer())
	if config.Proxy {
		servers = append(servers, cluster.Proxy())
	}
	for _, server := range servers {
		// This fails if the server has taken its port on every interface.
		listener, err := net.Listen("tcp", strings.Replace(server.Addr(), "127.0.0.1", "127.0.0.2", 1))
		Expect(err).NotTo(HaveOccurred(), server.Name())
		Expect(listener.Close()).To(Succeed())
	}
},
	Entry("on 4.9", patience, rocketmq.Config{Version: rocketmq.V4, Brokers: 1}),
	Entry("on 5.x, with a proxy", patience, rocketmq.Config{Version: rocketmq.V5, Brokers: 1, Proxy: true}),
)

var _ = It("A real broker freezes, thaws, and keeps its topics across a crash", patience, func(ctx SpecContext) {
	cluster := start(ctx, rocketmq.Config{Version: rocketmq.V4, Brokers: 1})
	broker, client := cluster.Brokers()[0], cluster.Admin()
	Expect(cluster.CreateTopic(ctx, "orders", 2)).To(Succeed())

	Expect(broker.Freeze()).To(Succeed())
	Eventually(ctx, func() error {
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		return client.Ping(brief, broker.Addr())
	}).ShouldNot(Succeed())
	Expect(broker.Thaw()).To(Succeed())
	Expect(client.Ping(ctx, broker.Addr())).To(Succeed())

	broker.Kill()
	Expect(client.Ping(ctx, broker.Addr())).NotTo(Succeed())
	Expect(broker.Restart(ctx)).To(Succeed())
	Expect(client.MaxOffsets(ctx, "orders")).To(HaveLen(2))
})

func start(ctx context.Context, config rocketmq.Config) *rocketmq.Cluster {
	GinkgoHelper()
	cluster, err := rocketmq.Start(ctx, config)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Close)
	return cluster
}
