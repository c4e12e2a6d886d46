// Package otelliftoff reports what a producer or a consumer does to OpenTelemetry, by its
// semantic conventions for messaging.
//
// [Hooks] makes a span of each message, carries the trace context to consumers in
// the message's properties, and measures sends. [ObserveStats] adds the state of
// the buffer and of each broker:
//
//	p, err := producer.New(producer.WithHooks(otelliftoff.Hooks()))
//	...
//	registration, err := otelliftoff.ObserveStats(p)
//
// [ConsumerHooks] continues each message's trace in its handler and measures that,
// and [ObserveConsumerStats] adds the lag of each queue.
//
// [OutboxHooks] and [ObserveOutbox] do the like for an outbox.
//
// Only programs that import this package link OpenTelemetry.
package otelliftoff
