package bundled_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

var _ = Describe("What a cluster holds back", func() {
	var (
		cluster *embedded.Cluster
		p       *producer.Producer
	)
	BeforeEach(func() {
		cluster = start(embedded.WithBrokers(2))
		p = connect(cluster.NameServers(), producer.WithGroup("checkout"))
	})

	It("lists delayed messages, soonest first, until they are due or recalled", inTime, func(ctx SpecContext) {
		tomorrow := cluster.Now().Add(24 * time.Hour)
		byTimer, byLevel := order("tomorrow"), order("in two hours")
		byTimer.DeliverAt, byLevel.DelayLevel = tomorrow, 18
		timed := send(ctx, p, byTimer)
		send(ctx, p, byLevel)

		Expect(cluster.DelayedMessages("refunds")).To(BeEmpty())
		Expect(cluster.DelayedMessages("orders")).To(HaveExactElements(
			And(withBody("in two hours"), HaveField("DueAt", BeTemporally("~", cluster.Now().Add(2*time.Hour), time.Minute))),
			And(withBody("tomorrow"), HaveField("DueAt", BeTemporally("~", tomorrow, time.Millisecond)),
				HaveField("Topic", "orders"), HaveField("ID", timed.ID), HaveField("Offset", int64(-1)))))

		cluster.Advance(2 * time.Hour)
		Expect(cluster.DelayedMessages("orders")).To(HaveExactElements(withBody("tomorrow")))
		Expect(p.Recall(ctx, timed.RecallHandle)).To(Succeed())
		Expect(cluster.DelayedMessages("orders")).To(BeEmpty())
	})

	It("lists a half message, with its checks, until it is decided", inTime, func(ctx SpecContext) {
		Expect(p.SendInTransaction(ctx, order("paid"), func(context.Context, producer.Result) (producer.Decision, error) {
			Expect(cluster.HalfMessages("orders")).To(ConsistOf(And(withBody("paid"), HaveField("Topic", "orders"))))
			cluster.Advance(time.Minute)
			Expect(cluster.HalfMessages("orders")).To(ConsistOf(And(
				HaveField("Properties", HaveKey("TRANSACTION_CHECK_TIMES")), HaveField("DueAt", BeTemporally(">", time.Now().Add(time.Minute))))))
			return producer.Rollback, nil
		})).Error().NotTo(HaveOccurred())
		Eventually(ctx, cluster.HalfMessages).WithArguments("orders").Should(BeEmpty())
	})
})
