package otelliftoff

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"

	"github.com/liftoff/liftoff/producer"
)

// newCounter reports a failure to [otel.Handle], and then returns a counter that does nothing.
func newCounter(meter metric.Meter, name, unit, description string) metric.Int64Counter {
	counter, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
		return noop.Int64Counter{}
	}
	return counter
}

func (c *config) countDecisions(counter metric.Int64Counter) func(producer.DecisionEvent) {
	return func(e producer.DecisionEvent) {
		attributes := c.attributes(
			semconv.MessagingDestinationName(validText(e.Topic)),
			decisionKey.String(e.Decision.String()),
			confirmedKey.Bool(e.Confirmed),
		)
		counter.Add(context.Background(), 1, metric.WithAttributes(appendError(appendServer(attributes, e.Addr), e.Err)...))
	}
}

func (c *config) countRecalls(counter metric.Int64Counter) func(producer.RecallEvent) {
	return func(e producer.RecallEvent) {
		attributes := c.attributes()
		if e.Topic != "" {
			attributes = append(attributes, semconv.MessagingDestinationName(validText(e.Topic)))
		}
		counter.Add(context.Background(), 1, metric.WithAttributes(appendError(attributes, e.Err)...))
	}
}
