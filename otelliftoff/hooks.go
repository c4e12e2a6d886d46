package otelliftoff

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/semconv/v1.43.0/messagingconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/liftoff/liftoff/producer"
)

// durationBuckets are the bounds that the conventions advise, in seconds.
var durationBuckets = []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}

// Hooks returns hooks for [producer.WithHooks]. An instrument that cannot be made
// is reported to [otel.Handle].
//
// Each valid message, in any mode, gets a span named "send <topic>". It is a child
// of the span in the send's context, ends with the message's outcome, and is what
// the message carries to consumers. A message whose properties already hold a trace
// context, as one from an outbox may, keeps that, and the span links to it.
//
// The metrics are:
//
//	messaging.client.sent.messages       left for a broker, whatever came of it
//	liftoff.unsent.messages              were valid, and failed without leaving
//	messaging.client.operation.duration  of the sends of both kinds
//	liftoff.transaction.decisions        that SendInTransaction made
//	liftoff.transaction.checks           that the checker was given
//	liftoff.recalls                      calls of Recall
//
// A message counts once, however often it is retried, and a oneway message counts as
// sent once SendOneway has returned nil. A failure has the attribute error.type, such
// as "timeout", "buffer_full" or a broker's response code. Decisions and checks have
// liftoff.transaction.decision and liftoff.transaction.confirmed.
func Hooks(options ...Option) producer.Hooks {
	c := newConfig(options)
	meter := c.meter()
	sent, sentErr := messagingconv.NewClientSentMessages(meter)
	duration, durationErr := messagingconv.NewClientOperationDuration(meter, metric.WithExplicitBucketBoundaries(durationBuckets...))
	if err := errors.Join(sentErr, durationErr); err != nil {
		otel.Handle(err)
	}
	unsent := newCounter(meter, "liftoff.unsent.messages", "{message}", "Valid messages that failed without leaving for a broker.")
	s := &sends{config: c, tracer: c.tracer(), sent: sent, unsent: unsent, duration: duration}
	return producer.Hooks{
		BeforeSend:    s.begin,
		AfterSend:     s.end,
		AfterDecision: c.countDecisions(newCounter(meter, "liftoff.transaction.decisions", "{decision}", "Decisions of local transactions.")),
		AfterCheck:    c.countDecisions(newCounter(meter, "liftoff.transaction.checks", "{check}", "Brokers' checks that the checker was given.")),
		AfterRecall:   c.countRecalls(newCounter(meter, "liftoff.recalls", "{recall}", "Calls to withdraw a timed message.")),
	}
}

// sends traces and measures messages.
type sends struct {
	config   *config
	tracer   trace.Tracer
	sent     messagingconv.ClientSentMessages
	unsent   metric.Int64Counter
	duration messagingconv.ClientOperationDuration
}

// spanKey finds our span in a context, to which later hooks may have added theirs.
type spanKey struct{ owner *sends }

func (s *sends) begin(e *producer.BeforeSendEvent) {
	m, propagator := &e.Message, s.config.propagator
	creation := trace.LinkFromContext(propagator.Extract(context.Background(), propagation.MapCarrier(m.Properties)))
	hasContext := creation.SpanContext.IsValid()

	options := []trace.SpanStartOption{trace.WithAttributes(s.operation(m.Topic)...)}
	if hasContext {
		options = append(options, trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(creation))
	} else {
		options = append(options, trace.WithSpanKind(trace.SpanKindProducer))
	}
	ctx, span := s.tracer.Start(e.Context, "send "+m.Topic, options...)
	if span.IsRecording() {
		span.SetAttributes(clientAttributes(e.ClientID, e.Namespace)...)
		span.SetAttributes(messageAttributes(m, e.Mode)...)
	}
	if !hasContext {
		propagator.Inject(ctx, outgoing{m.Properties, e})
	}
	e.Context = context.WithValue(ctx, spanKey{s}, span)
}

func (s *sends) end(e producer.AfterSendEvent) {
	set := attribute.NewSet(appendError(appendServer(s.operation(e.Topic), e.Addr), e.Err)...)
	if e.Err != nil && e.Result.Attempts == 0 {
		s.unsent.Add(e.Context, 1, metric.WithAttributeSet(set))
	} else {
		s.sent.AddSet(e.Context, 1, set)
	}
	s.duration.RecordSet(e.Context, e.Duration.Seconds(), set)

	span, ok := e.Context.Value(spanKey{s}).(trace.Span)
	if !ok {
		return
	}
	if span.IsRecording() {
		span.SetAttributes(appendServer(resultAttributes(e.Result), e.Addr)...)
		if e.Err != nil {
			span.SetAttributes(errorType(e.Err), maybeDeliveredKey.Bool(producer.MaybeDelivered(e.Err)))
			span.SetStatus(codes.Error, e.Err.Error())
		}
	}
	span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
}

// operation returns the attributes that spans and metrics share.
func (s *sends) operation(topic string) []attribute.KeyValue {
	return s.config.attributes(
		semconv.MessagingOperationName("send"),
		semconv.MessagingOperationTypeSend,
		semconv.MessagingDestinationName(topic),
	)
}

// outgoing is a carrier that reads a message's properties, and writes to its
// outgoing copy.
type outgoing struct {
	propagation.MapCarrier
	event *producer.BeforeSendEvent
}

func (o outgoing) Set(name, value string) { o.event.SetProperty(name, value) }
