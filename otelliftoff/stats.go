package otelliftoff

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/liftoff/liftoff/producer"
)

// ObserveStats reports p's [producer.Stats] at each collection, until the
// registration is ended. The metrics are:
//
//	liftoff.refused.messages    failed before they were buffered
//	liftoff.retried.messages    were sent again
//	liftoff.requests            carried messages, batched or not
//	liftoff.buffer.messages     are in the buffer
//	liftoff.buffer.usage        the bytes that those take
//	liftoff.broker.status       1 for the state that a broker is in, 0 for the others
//	liftoff.broker.latency      its recent time to answer
//	liftoff.broker.connections  are open to it
//	liftoff.broker.in_flight    requests wait for its answer
func ObserveStats(p *producer.Producer, options ...Option) (metric.Registration, error) {
	c := newConfig(options)
	set := &instrumentSet{meter: c.meter()}
	var (
		refused     = set.counter("liftoff.refused.messages", "{message}", "Messages that failed before they were buffered.")
		retried     = set.counter("liftoff.retried.messages", "{message}", "Times that a message was sent again.")
		requests    = set.counter("liftoff.requests", "{request}", "Requests that carried messages, batched or not.")
		buffered    = set.level("liftoff.buffer.messages", "{message}", "Messages in the send buffer.")
		usage       = set.level("liftoff.buffer.usage", "By", "Bytes in the send buffer.")
		status      = set.level("liftoff.broker.status", "1", "1 for the state that the broker is in, and 0 for the others.")
		latency     = set.gauge("liftoff.broker.latency", "s", "The broker's recent time to answer a send.")
		connections = set.level("liftoff.broker.connections", "{connection}", "Connections open to the broker.")
		inFlight    = set.level("liftoff.broker.in_flight", "{request}", "Requests that wait for the broker's answer.")
	)
	if set.err != nil {
		return nil, set.err
	}
	return set.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats, common := p.Stats(), metric.WithAttributes(c.common...)
		o.ObserveInt64(refused, stats.Refused, common)
		o.ObserveInt64(retried, stats.Retries, common)
		o.ObserveInt64(requests, stats.Requests, common)
		o.ObserveInt64(buffered, int64(stats.BufferedMessages), common)
		o.ObserveInt64(usage, int64(stats.BufferedBytes), common)
		for _, b := range stats.Brokers {
			broker := metric.WithAttributes(c.attributes(brokerNameKey.String(b.Name), brokerAddrKey.String(b.Addr))...)
			o.ObserveFloat64(latency, b.Latency.Seconds(), broker)
			o.ObserveInt64(connections, int64(b.Connections), broker)
			o.ObserveInt64(inFlight, int64(b.InFlight), broker)
			for _, state := range [...]string{"healthy", "avoided", "unavailable"} {
				var current int64
				if state == b.State.String() {
					current = 1
				}
				o.ObserveInt64(status, current, broker, metric.WithAttributes(brokerStateKey.String(state)))
			}
		}
		return nil
	}, set.made...)
}

// instrumentSet makes the instruments of one callback.
type instrumentSet struct {
	meter metric.Meter
	made  []metric.Observable
	err   error
}

func (s *instrumentSet) counter(name, unit, description string) metric.Int64Observable {
	instrument, err := s.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	s.add(instrument, err)
	return instrument
}

func (s *instrumentSet) level(name, unit, description string) metric.Int64Observable {
	instrument, err := s.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	s.add(instrument, err)
	return instrument
}

func (s *instrumentSet) gauge(name, unit, description string) metric.Float64Observable {
	instrument, err := s.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	s.add(instrument, err)
	return instrument
}

func (s *instrumentSet) add(instrument metric.Observable, err error) {
	s.made, s.err = append(s.made, instrument), errors.Join(s.err, err)
}
