// Package failover_test kills and freezes real RocketMQ brokers under liftoff's producer and the
// official ones at once, all with their default settings. It holds liftoff to its counts, and
// prints everyone's counts and times:
//
//	go test ./failover -v -count=1 -failover.all
package failover_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var allVersions = flag.Bool("failover.all", false, "run against RocketMQ 4.9 as well as 5.x")

func TestFailover(t *testing.T) {
	RegisterFailHandler(Fail)
	var table strings.Builder
	if *allVersions {
		describeVersion(rocketmq.V4, &table)
	}
	describeVersion(rocketmq.V5, &table)
	RunSpecs(t, "Failover on real RocketMQ", Label("interop"))
	fmt.Print("\n", tableHeader, table.String())
}

const (
	patience = SpecTimeout(4 * time.Minute)
	// startPatience allows for Maven's first download.
	startPatience = NodeTimeout(10 * time.Minute)

	faultTime = 8 * time.Second
	floodSize = 5000 // messages from each producer, for each fault
)

func describeVersion(version rocketmq.Version, table *strings.Builder) {
	Describe("liftoff on RocketMQ "+string(version), Ordered, func() {
		var (
			cluster *rocketmq.Cluster
			a, b, c *rocketmq.Server
		)
		BeforeAll(func(ctx SpecContext) {
			var err error
			cluster, err = rocketmq.Start(ctx, rocketmq.Config{Version: version, Brokers: 3})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(cluster.Close)
			a, b, c = cluster.Brokers()[0], cluster.Brokers()[1], cluster.Brokers()[2]
		}, startPatience)

		// judge needs every broker up again. It does not blame liftoff for what a killed broker
		// acknowledged and then lost, but the table shows it.
		judge := func(ctx context.Context, fault string, r *race, killed *rocketmq.Server) {
			GinkgoHelper()
			scores := r.score(ctx, cluster)
			for _, s := range scores {
				fmt.Fprintf(table, "| %s | %s | %s |\n", version, fault, s)
			}
			ours := scores[0]
			Expect(ours.failures).To(BeEmpty())
			Expect(ours.renamed).To(BeZero(), "copies whose id is not that of the result")
			for _, broker := range ours.lostBy {
				Expect(killed != nil && broker == killed.Name()).To(BeTrue(), "a message acknowledged by %s is missing", broker)
			}
		}

		It("fails and loses no sync send while one of two brokers is frozen", patience, func(ctx SpecContext) {
			r := startRace(ctx, cluster, "frozen", a, b)
			Expect(a.Freeze()).To(Succeed())
			r.sendSteadily(faultTime)
			r.await(ctx)
			Expect(a.Thaw()).To(Succeed())
			judge(ctx, "SIGSTOP", r, nil)
		})

		It("fails and loses no sync send while one of two brokers is killed", patience, func(ctx SpecContext) {
			r := startRace(ctx, cluster, "killed", a, b)
			a.Kill()
			r.sendSteadily(faultTime)
			r.await(ctx)
			Expect(a.Restart(ctx)).To(Succeed())
			judge(ctx, "kill -9", r, a)
		})

		It("has a whole async flood acknowledged while one of three brokers is killed and then one frozen", patience, func(ctx SpecContext) {
			r := startRace(ctx, cluster, "flood", a, b, c)
			r.flood(floodSize, a.Kill)
			r.await(ctx)
			r.flood(floodSize, func() { Expect(b.Freeze()).To(Succeed()) })
			r.await(ctx)
			Expect(b.Thaw()).To(Succeed())
			Expect(a.Restart(ctx)).To(Succeed())
			judge(ctx, "flood; kill -9, then SIGSTOP", r, a)
		})
	})
}
