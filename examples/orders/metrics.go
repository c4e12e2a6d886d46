package main

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/liftoff/liftoff/otelliftoff"
)

// newMetrics returns the page that Prometheus scrapes, and the option that puts
// otelliftoff's metrics there. Neither holds anything that has to be closed.
func newMetrics() (http.Handler, otelliftoff.Option, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return nil, otelliftoff.Option{}, err
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), otelliftoff.WithMeterProvider(meters), nil
}
