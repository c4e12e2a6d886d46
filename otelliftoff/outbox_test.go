package otelliftoff_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	_ "modernc.org/sqlite"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/outbox"
)

var _ = Describe("An instrumented outbox", func() {
	var (
		a   *app
		db  *sql.DB
		box *outbox.Outbox
	)
	BeforeEach(func(ctx SpecContext) {
		var err error
		a = startApp()
		db, err = sql.Open("sqlite", filepath.Join(GinkgoT().TempDir(), "shop.db")+"?_pragma=busy_timeout(60000)")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(db.Close)
		box, err = outbox.New(db, outbox.SQLite, outbox.WithHooks(otelliftoff.OutboxHooks(a.options...)))
		Expect(err).NotTo(HaveOccurred())
		Expect(box.Migrate(ctx)).To(Succeed())
	})
	relay := func() {
		ctx, stop := context.WithCancel(context.Background())
		ended := make(chan error, 1)
		go func() { ended <- box.Relay(ctx, a.Producer) }()
		DeferCleanup(func() {
			stop()
			Expect(<-ended).To(Succeed())
		})
	}

	It("carries the trace context of Add to the consumer, unless the message has its own", inTime, func(ctx SpecContext) {
		traced, span := a.tracers.Tracer("shop").Start(ctx, "checkout")
		own, inherits := order(), order()
		own.ID, inherits.ID = "own", "inherits"
		own.Properties = map[string]string{"traceparent": "00-" + strings.Repeat("1", 32) + "-" + strings.Repeat("2", 16) + "-01"}
		Expect(box.Add(traced, db, inherits)).NotTo(BeEmpty())
		Expect(box.Add(traced, db, own)).NotTo(BeEmpty())
		relay()

		Eventually(ctx, box.Stats).Should(BeZero())
		parent := "00-" + span.SpanContext().TraceID().String() + "-" + span.SpanContext().SpanID().String() + "-01"
		Expect(a.cluster.Messages("orders")).To(ContainElements(
			And(HaveField("ID", "inherits"), HaveField("Properties", HaveKeyWithValue("traceparent", parent))),
			And(HaveField("ID", "own"), HaveField("Properties", HaveKeyWithValue("traceparent", own.Properties["traceparent"]))),
		))
		Expect(a.spans.Ended()).To(ContainElement(HaveField("Links()", ConsistOf(HaveField("SpanContext.SpanID()", span.SpanContext().SpanID())))))
	})

	It("reports its backlog, that one's age and the parked count, and nothing while the database fails", inTime, func(ctx SpecContext) {
		Expect(otelliftoff.ObserveOutbox(box, a.options...)).Error().NotTo(HaveOccurred())
		a.cluster.Broker("broker-a").Inject(broker.Answer(broker.MessageIllegal))
		m := order()
		m.ShardingKey = "k"
		for range 3 {
			Expect(box.Add(ctx, db, m)).NotTo(BeEmpty())
		}
		Expect(db.ExecContext(ctx, "UPDATE liftoff_outbox SET added_at = added_at - 3600000")).Error().NotTo(HaveOccurred())
		relay()
		Eventually(ctx, a.collect).Should(And(
			HaveKeyWithValue("liftoff.outbox.parked", ConsistOf(HaveField("Value", 1.0))),
			HaveKeyWithValue("liftoff.outbox.backlog", ConsistOf(HaveField("Value", 2.0))),
			HaveKeyWithValue("liftoff.outbox.oldest_age", ConsistOf(HaveField("Value", BeNumerically("~", 3600, 120)))),
		))

		Expect(db.ExecContext(ctx, "DROP TABLE liftoff_outbox")).Error().NotTo(HaveOccurred())
		Expect(a.collect(ctx)).To(And(HaveKey("messaging.client.sent.messages"), Not(HaveKey("liftoff.outbox.backlog"))))
	})
})
