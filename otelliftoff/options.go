package otelliftoff

import (
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/liftoff/liftoff/otelliftoff"

// Option is a setting for the hooks and the observers of this package.
type Option struct {
	apply func(*config)
}

// WithTracerProvider sets where spans go. The default, and what nil means, is
// [otel.GetTracerProvider].
func WithTracerProvider(provider trace.TracerProvider) Option {
	return Option{func(c *config) { c.tracers = provider }}
}

// WithMeterProvider sets where metrics go. The default, and what nil means, is
// [otel.GetMeterProvider].
func WithMeterProvider(provider metric.MeterProvider) Option {
	return Option{func(c *config) { c.meters = provider }}
}

// WithPropagator sets how the trace context is written into properties. The
// default, and what nil means, is [otel.GetTextMapPropagator], which writes nothing
// until the program sets one.
func WithPropagator(propagator propagation.TextMapPropagator) Option {
	return Option{func(c *config) { c.propagator = propagator }}
}

// WithAttributes adds attributes to every span and measurement, such as one that
// tells two producers apart. Repeated options add up.
func WithAttributes(attributes ...attribute.KeyValue) Option {
	return Option{func(c *config) { c.common = append(c.common, attributes...) }}
}

type config struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
	common     []attribute.KeyValue
}

func newConfig(options []Option) *config {
	c := &config{common: []attribute.KeyValue{semconv.MessagingSystemRocketMQ}}
	for _, o := range options {
		if o.apply != nil {
			o.apply(c)
		}
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.propagator == nil {
		c.propagator = otel.GetTextMapPropagator()
	}
	return c
}

func (c *config) tracer() trace.Tracer {
	return c.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
}

func (c *config) meter() metric.Meter {
	return c.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
}

// attributes returns a new slice of the common attributes and more.
func (c *config) attributes(more ...attribute.KeyValue) []attribute.KeyValue {
	return slices.Concat(c.common, more)
}
