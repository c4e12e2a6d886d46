package sending_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

var _ = onOpen("a producer with OpenTelemetry", func(s *stage) {
	It("carries the caller's trace to the official consumers, batched or not", patience, func(ctx SpecContext) {
		parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		traced := trace.ContextWithSpanContext(ctx, parent)
		w3c := propagation.TraceContext{}
		p := s.producer(producer.WithHooks(otelliftoff.Hooks(otelliftoff.WithPropagator(w3c))))

		sent := slices.Concat(sendBatched(traced, p, s.orders(20)), []receipt{send(traced, p, s.order(20))})

		for _, kind := range s.consumers() {
			var traces []trace.TraceID
			for _, m := range s.read(ctx, kind, len(sent)) {
				carried := w3c.Extract(ctx, propagation.MapCarrier(m.Properties))
				traces = append(traces, trace.SpanContextFromContext(carried).TraceID())
			}
			Expect(traces).To(And(HaveLen(len(sent)), HaveEach(parent.TraceID())))
		}
	})
})
