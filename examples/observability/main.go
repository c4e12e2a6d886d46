// Observability sends messages to a cluster that it starts itself, while a broker
// is busy, and prints the spans and metrics that OpenTelemetry gets.
//
// A real program gives the two providers exporters in place of the recorder and
// the manual reader. The producer is set up in the same way.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

const topic = "orders"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	err := run(ctx, os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	cluster, err := embedded.Start(embedded.WithTopic(topic, 1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	cluster.Broker("broker-a").Inject(broker.Answer(broker.SystemBusy).Times(1))

	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	// Without these options, otelliftoff uses OpenTelemetry's global providers.
	telemetry := []otelliftoff.Option{
		otelliftoff.WithTracerProvider(tracers),
		otelliftoff.WithMeterProvider(meters),
		otelliftoff.WithPropagator(propagation.TraceContext{}),
	}
	p, err := producer.New(
		producer.WithNameServers(cluster.NameServers()...),
		producer.WithHooks(otelliftoff.Hooks(telemetry...)),
	)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()

	stats, err := otelliftoff.ObserveStats(p, telemetry...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stats.Unregister()) }()

	request, checkout := tracers.Tracer("shop").Start(ctx, "checkout")
	err = placeOrders(request, p)
	checkout.End()
	if err != nil {
		return err
	}

	fmt.Fprintln(out, "Spans:")
	for _, span := range spans.Ended() {
		id := span.SpanContext()
		fmt.Fprintf(out, "  %-12s %s-%s  %v\n", span.Name(), id.TraceID(), id.SpanID(), span.EndTime().Sub(span.StartTime()))
	}
	fmt.Fprintln(out, "\nConsumers get:")
	for _, m := range cluster.Messages(topic) {
		fmt.Fprintf(out, "  %-12s traceparent=%s\n", m.Body, m.Properties["traceparent"])
	}
	fmt.Fprintln(out, "\nMetrics:")
	return printSums(ctx, out, reader)
}

func placeOrders(ctx context.Context, p *producer.Producer) error {
	if _, err := p.Send(ctx, &producer.Message{Topic: topic, Body: []byte("A-17")}); err != nil {
		return err
	}
	if err := p.SendAsync(ctx, &producer.Message{Topic: topic, Body: []byte("A-18")}, nil); err != nil {
		return err
	}
	return p.Flush(ctx)
}

func printSums(ctx context.Context, out io.Writer, reader sdkmetric.Reader) error {
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		return err
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if sum, ok := m.Data.(metricdata.Sum[int64]); ok && len(sum.DataPoints) == 1 {
				fmt.Fprintf(out, "  %-31s %d\n", m.Name, sum.DataPoints[0].Value)
			}
		}
	}
	return nil
}
