package otelliftoff_test

import (
	"context"
	"os"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

// carried returns the span that a consumer of m would continue.
func carried(m broker.Message) trace.SpanContext {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(m.Properties))
	return trace.SpanContextFromContext(ctx).WithRemote(false)
}

func commit(context.Context, producer.Result) (producer.Decision, error) { return producer.Commit, nil }

var _ = DescribeTable("A message's span is the caller's child, and reaches the consumer",
	func(ctx SpecContext, mode string, send func(context.Context, *app) error) {
		a := startApp()
		request, parent := a.tracers.Tracer("app").Start(ctx, "checkout")
		Expect(send(request, a)).To(Succeed())

		span := a.onlySpan(ctx)
		Expect(span.Name()).To(Equal("send orders"))
		Expect(span.SpanKind()).To(Equal(trace.SpanKindProducer))
		Expect(span.Parent()).To(Equal(parent.SpanContext()))
		Expect(span.Status().Code).To(Equal(codes.Unset))
		Expect(asText(span.Attributes())).To(HaveKeyWithValue("liftoff.mode", mode))
		Expect(a.cluster.WaitMessages(ctx, "orders", 1)).To(ConsistOf(WithTransform(carried, Equal(span.SpanContext()))))
	},
	Entry("in a sync send", inTime, "sync", func(ctx context.Context, a *app) error {
		_, err := a.Send(ctx, order())
		return err
	}),
	Entry("in an async send whose context ends at once", inTime, "async", func(ctx context.Context, a *app) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return a.SendAsync(ctx, order(), nil)
	}),
	Entry("in a future that nobody waits for", inTime, "future", func(ctx context.Context, a *app) error {
		_, err := a.SendFuture(ctx, order())
		return err
	}),
	Entry("in a oneway send", inTime, "oneway", func(ctx context.Context, a *app) error {
		return a.SendOneway(ctx, order())
	}),
	Entry("in a batch", inTime, "batch", func(ctx context.Context, a *app) error {
		_, err := a.SendBatch(ctx, []*producer.Message{order()})
		return err
	}),
	Entry("in a transaction", inTime, "transaction", func(ctx context.Context, a *app) error {
		_, err := a.SendInTransaction(ctx, order(), commit)
		return err
	}),
)

var _ = Describe("A span", func() {
	It("has the attributes of the conventions, and the user's", func(ctx SpecContext) {
		a := startApp(otelliftoff.WithAttributes(attribute.String("team", "checkout")))
		m := order()
		m.Tag, m.Keys, m.ShardingKey = "paid", []string{"a", "b"}, "customer-\xff"
		result, err := a.Send(ctx, m)
		Expect(err).NotTo(HaveOccurred())

		attributes := asText(a.onlySpan(ctx).Attributes())
		Expect(attributes).To(HaveKeyWithValue("messaging.client.id", ContainSubstring("@%d#", os.Getpid())))
		delete(attributes, "messaging.client.id")
		Expect(attributes).To(Equal(a.atBroker(map[string]string{
			"messaging.rocketmq.namespace":       "",
			"messaging.system":                   "rocketmq",
			"messaging.operation.name":           "send",
			"messaging.operation.type":           "send",
			"messaging.destination.name":         "orders",
			"messaging.destination.partition.id": "0",
			"messaging.message.id":               result.ID,
			"messaging.message.body.size":        "4",
			"messaging.rocketmq.message.type":    "fifo",
			"messaging.rocketmq.message.tag":     "paid",
			"messaging.rocketmq.message.keys":    `["a","b"]`,
			"messaging.rocketmq.message.group":   "customer-\uFFFD",
			"liftoff.mode":                       "sync",
			"liftoff.attempts":                   "1",
			"liftoff.broker.name":                "broker-a",
			"team":                               "checkout",
		})))
		Expect(m.Properties).To(BeNil())
	}, inTime)

	DescribeTable("names the namespace beside the plain topic",
		func(ctx SpecContext, namespace producer.Option) {
			a := startAppWith([]producer.Option{namespace})
			Expect(a.Send(ctx, order())).Error().NotTo(HaveOccurred())
			Expect(asText(a.onlySpan(ctx).Attributes())).To(And(
				HaveKeyWithValue("messaging.rocketmq.namespace", "shop"),
				HaveKeyWithValue("messaging.destination.name", "orders"),
			))
		},
		Entry("if it is a prefix", inTime, producer.WithNamespace("shop")),
		Entry("if it is a field", inTime, producer.WithNamespaceV2("shop")),
	)

	It("has the id by which the broker knows its producer", func(ctx SpecContext) {
		a := startApp()
		m := order()
		m.Timeout = time.Minute
		asking, stop := context.WithCancel(ctx)
		go func() { _, _ = a.Request(asking, m) }()
		stored, err := a.cluster.WaitMessages(ctx, "orders", 1)
		stop()
		Expect(err).NotTo(HaveOccurred())
		Expect(asText(a.onlySpan(ctx).Attributes())).To(HaveKeyWithValue("messaging.client.id", stored[0].Properties["REPLY_TO_CLIENT"]))
	}, inTime)

	It("says when a delayed message is due", func(ctx SpecContext) {
		a := startApp()
		levelled, timed := order(), order()
		levelled.DelayLevel, timed.DeliverAt = 3, time.Now().Add(time.Hour)
		Expect(a.Send(ctx, levelled)).Error().NotTo(HaveOccurred())
		Expect(a.Send(ctx, timed)).Error().NotTo(HaveOccurred())

		spans := a.spans.Ended()
		Expect(asText(spans[0].Attributes())).To(And(
			HaveKeyWithValue("messaging.rocketmq.message.type", "delay"),
			HaveKeyWithValue("messaging.rocketmq.message.delay_time_level", "3"),
		))
		Expect(asText(spans[1].Attributes())).To(
			HaveKeyWithValue("messaging.rocketmq.message.delivery_timestamp", strconv.FormatInt(timed.DeliverAt.UnixMilli(), 10)))
	}, inTime)

	It("stays open until an async message has its outcome", func(ctx SpecContext) {
		a := startApp()
		a.cluster.Broker("broker-a").Freeze()
		Expect(a.SendAsync(ctx, order(), nil)).To(Succeed())
		Consistently(a.spans.Ended).Should(BeEmpty())

		thawed := time.Now()
		a.cluster.Broker("broker-a").Thaw()
		Expect(a.onlySpan(ctx).EndTime()).To(BeTemporally(">", thawed))
	}, inTime)

	It("is each message's own when they travel in one request", func(ctx SpecContext) {
		a := startApp()
		Expect(a.SendBatch(ctx, []*producer.Message{order(), order()})).To(HaveLen(2))

		spans, stored := a.spans.Ended(), a.cluster.Messages("orders")
		Expect(spans).To(HaveLen(2))
		for i, span := range spans {
			Expect(carried(stored[i])).To(Equal(span.SpanContext()))
		}
	}, inTime)

	It("links to a trace context that the message already has, and leaves that alone", func(ctx SpecContext) {
		a := startApp()
		earlier, creation := a.tracers.Tracer("app").Start(ctx, "write outbox")
		m := order()
		m.Properties = make(map[string]string)
		propagation.TraceContext{}.Inject(earlier, propagation.MapCarrier(m.Properties))
		Expect(a.Send(ctx, m)).Error().NotTo(HaveOccurred())

		span := a.onlySpan(ctx)
		Expect(span.SpanKind()).To(Equal(trace.SpanKindClient))
		Expect(span.Links()).To(ConsistOf(HaveField("SpanContext", creation.SpanContext().WithRemote(true))))
		Expect(carried(a.cluster.Messages("orders")[0])).To(Equal(creation.SpanContext()))
	}, inTime)

	It("replaces a trace context that cannot be read", func(ctx SpecContext) {
		a := startApp()
		m := order()
		m.Properties = map[string]string{"traceparent": "nonsense"}
		Expect(a.Send(ctx, m)).Error().NotTo(HaveOccurred())
		Expect(carried(a.cluster.Messages("orders")[0])).To(Equal(a.onlySpan(ctx).SpanContext()))
	}, inTime)

	It("is not needed for baggage to reach the consumer", func(ctx SpecContext) {
		a := startApp(otelliftoff.WithTracerProvider(noop.NewTracerProvider()))
		bag, err := baggage.Parse("tenant=blue")
		Expect(err).NotTo(HaveOccurred())
		Expect(a.Send(baggage.ContextWithBaggage(ctx, bag), order())).Error().NotTo(HaveOccurred())
		Expect(a.cluster.Messages("orders")[0].Properties).To(HaveKeyWithValue("baggage", "tenant=blue"))
	}, inTime)
})

var _ = DescribeTable("The span of a failed send names the kind of error",
	func(ctx SpecContext, fault broker.Fault, timeout time.Duration, kind string, maybeDelivered bool) {
		a := startApp()
		Expect(a.Ping(ctx, "orders")).To(Succeed())
		a.cluster.Broker("broker-a").Inject(fault)
		m := order()
		m.Timeout = timeout
		_, err := a.Send(ctx, m)
		Expect(err).To(HaveOccurred())

		span := a.onlySpan(ctx)
		Expect(span.Status()).To(And(HaveField("Code", codes.Error), HaveField("Description", err.Error())))
		Expect(asText(span.Attributes())).To(And(
			HaveKeyWithValue("error.type", kind),
			HaveKeyWithValue("liftoff.maybe_delivered", strconv.FormatBool(maybeDelivered)),
		))
	},
	Entry("by a broker's code", inTime, broker.Answer(broker.MessageIllegal), time.Minute, "13", false),
	Entry("by its meaning", inTime, broker.Answer(broker.FlushDiskTimeout), time.Minute, "not_durable", true),
	Entry("as a time-out", inTime, broker.LoseReply(), 500*time.Millisecond, "timeout", true),
	Entry("as some other", inTime, broker.LoseConnection(), time.Minute, "_OTHER", true),
)
