package otelliftoff_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

func ExampleHooks() {
	cluster, err := embedded.Start(embedded.WithTopic("orders", 1))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	tracers := sdktrace.NewTracerProvider()

	p, err := producer.New(
		producer.WithNameServers(cluster.NameServers()...),
		producer.WithHooks(otelliftoff.Hooks(
			otelliftoff.WithTracerProvider(tracers),
			otelliftoff.WithPropagator(propagation.TraceContext{}),
		)),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(context.Background())

	ctx, checkout := tracers.Tracer("shop").Start(context.Background(), "checkout")
	defer checkout.End()
	if _, err := p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")}); err != nil {
		log.Fatal(err)
	}

	// A consumer continues the trace from the message's properties.
	properties := cluster.Messages("orders")[0].Properties
	consuming := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(properties))
	_, shipping := tracers.Tracer("warehouse").Start(consuming, "process orders")
	defer shipping.End()
	fmt.Println("one trace:", shipping.SpanContext().TraceID() == checkout.SpanContext().TraceID())
	// Output: one trace: true
}
