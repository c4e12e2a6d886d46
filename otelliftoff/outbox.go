package otelliftoff

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/liftoff/liftoff/outbox"
)

// OutboxHooks returns hooks for [outbox.WithHooks]. They store the trace context of
// each Add with the message, unless its properties already hold one, and so it reaches
// the consumer. If the relay's producer has [Hooks], its span links to that context.
func OutboxHooks(options ...Option) outbox.Hooks {
	propagator := newConfig(options).propagator
	return outbox.Hooks{BeforeAdd: func(e *outbox.BeforeAddEvent) {
		own := propagator.Extract(context.Background(), propagation.MapCarrier(e.Message.Properties))
		if trace.SpanContextFromContext(own).IsValid() {
			return
		}
		properties := propagation.MapCarrier{}
		propagator.Inject(e.Context, properties)
		for name, value := range properties {
			e.SetProperty(name, value)
		}
	}}
}

// ObserveOutbox reports box's [outbox.Stats] at each collection, until the registration
// is ended. That queries the database, and every process that does so reports the same
// values. The metrics are:
//
//	liftoff.outbox.backlog     committed messages that are still to be sent
//	liftoff.outbox.oldest_age  how long ago the oldest of those was added
//	liftoff.outbox.parked      messages that wait for someone to retry or discard them
func ObserveOutbox(box *outbox.Outbox, options ...Option) (metric.Registration, error) {
	c := newConfig(options)
	set := &instrumentSet{meter: c.meter()}
	var (
		backlog = set.gauge("liftoff.outbox.backlog", "{message}", "Committed messages that are still to be sent.")
		age     = set.gauge("liftoff.outbox.oldest_age", "s", "How long ago the oldest message of the backlog was added.")
		parked  = set.gauge("liftoff.outbox.parked", "{message}", "Messages that were refused for what they are.")
	)
	if set.err != nil {
		return nil, set.err
	}
	return set.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		stats, err := box.Stats(ctx)
		if err != nil {
			// Returning it would keep a periodic reader from exporting any metric at all.
			otel.Handle(err)
			return nil
		}
		common := metric.WithAttributes(c.common...)
		o.ObserveFloat64(backlog, float64(stats.Backlog), common)
		o.ObserveFloat64(age, stats.OldestAge.Seconds(), common)
		o.ObserveFloat64(parked, float64(stats.Parked), common)
		return nil
	}, set.made...)
}
