package otelliftoff_test

import (
	"context"
	"net"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/producer"
)

func TestOpenTelemetry(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "otelliftoff")
}

const inTime = SpecTimeout(time.Minute)

// app is an instrumented producer, its cluster, and what it has reported.
type app struct {
	*producer.Producer
	cluster *embedded.Cluster
	options []otelliftoff.Option
	tracers *sdktrace.TracerProvider
	spans   *tracetest.SpanRecorder
	reader  *sdkmetric.ManualReader
}

func startApp(more ...otelliftoff.Option) *app {
	GinkgoHelper()
	return startAppWith(nil, more...)
}

func startAppWith(settings []producer.Option, more ...otelliftoff.Option) *app {
	GinkgoHelper()
	a := &app{
		cluster: embedded.StartForTest(GinkgoT(), embedded.WithTopic("orders", 1)),
		spans:   tracetest.NewSpanRecorder(),
		reader:  sdkmetric.NewManualReader(),
	}
	a.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(a.spans))
	a.options = append([]otelliftoff.Option{
		otelliftoff.WithTracerProvider(a.tracers),
		otelliftoff.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(a.reader))),
		otelliftoff.WithPropagator(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})),
	}, more...)

	var err error
	a.Producer, err = producer.New(append([]producer.Option{
		producer.WithNameServers(a.cluster.NameServers()...),
		producer.WithTimeout(30 * time.Second),
		producer.WithHooks(otelliftoff.Hooks(a.options...)),
	}, settings...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(a.Close(ctx)).To(Succeed()) }, NodeTimeout(time.Minute))
	return a
}

func (a *app) onlySpan(ctx context.Context) sdktrace.ReadOnlySpan {
	GinkgoHelper()
	Eventually(ctx, a.spans.Ended).Should(HaveLen(1))
	return a.spans.Ended()[0]
}

// atBroker returns attributes with those that name the app's broker.
func (a *app) atBroker(attributes map[string]string) map[string]string {
	GinkgoHelper()
	host, port, err := net.SplitHostPort(a.cluster.Broker("broker-a").Addr())
	Expect(err).NotTo(HaveOccurred())
	attributes["server.address"], attributes["server.port"] = host, port
	return attributes
}

// point is one series of a metric. A histogram's value is its count.
type point struct {
	Value      float64
	Attributes map[string]string
}

func (a *app) collect(ctx context.Context) map[string][]point {
	GinkgoHelper()
	var collected metricdata.ResourceMetrics
	Expect(a.reader.Collect(ctx, &collected)).To(Succeed())
	metrics := make(map[string][]point)
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			metrics[m.Name] = points(m.Data)
		}
	}
	return metrics
}

func points(data metricdata.Aggregation) (all []point) {
	switch data := data.(type) {
	case metricdata.Sum[int64]:
		for _, p := range data.DataPoints {
			all = append(all, point{float64(p.Value), asText(p.Attributes.ToSlice())})
		}
	case metricdata.Gauge[float64]:
		for _, p := range data.DataPoints {
			all = append(all, point{p.Value, asText(p.Attributes.ToSlice())})
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			all = append(all, point{float64(p.Count), asText(p.Attributes.ToSlice())})
		}
	}
	return all
}

func asText(attributes []attribute.KeyValue) map[string]string {
	text := make(map[string]string)
	for _, a := range attributes {
		text[string(a.Key)] = a.Value.String()
	}
	return text
}

func order() *producer.Message { return &producer.Message{Topic: "orders", Body: []byte("A-17")} }
