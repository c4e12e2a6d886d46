package otelliftoff

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"

	"github.com/liftoff/liftoff/producer"
)

// The attributes that the conventions have no name for.
const (
	modeKey           attribute.Key = "liftoff.mode"
	attemptsKey       attribute.Key = "liftoff.attempts"
	maybeDeliveredKey attribute.Key = "liftoff.maybe_delivered"
	brokerNameKey     attribute.Key = "liftoff.broker.name"
	brokerAddrKey     attribute.Key = "liftoff.broker.address"
	brokerStateKey    attribute.Key = "liftoff.broker.state"
	decisionKey       attribute.Key = "liftoff.transaction.decision"
	confirmedKey      attribute.Key = "liftoff.transaction.confirmed"
)

// clientAttributes are for spans alone. An id is new in each process, and so would
// multiply the series of a metric.
func clientAttributes(id, namespace string) []attribute.KeyValue {
	return []attribute.KeyValue{semconv.MessagingClientID(validText(id)), semconv.MessagingRocketMQNamespace(namespace)}
}

// appendServer appends nothing for an empty addr.
func appendServer(attributes []attribute.KeyValue, addr string) []attribute.KeyValue {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return attributes
	}
	attributes = append(attributes, semconv.ServerAddress(validText(host)))
	if number, err := strconv.Atoi(port); err == nil {
		attributes = append(attributes, semconv.ServerPort(number))
	}
	return attributes
}

// appendError appends nothing for nil.
func appendError(attributes []attribute.KeyValue, err error) []attribute.KeyValue {
	if err == nil {
		return attributes
	}
	return append(attributes, errorType(err))
}

// validText is for what other programs wrote, since exporters take only UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func messageAttributes(m *producer.Message, mode producer.Mode) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		semconv.MessagingMessageID(m.ID),
		semconv.MessagingMessageBodySize(len(m.Body)),
		messageType(m, mode),
		modeKey.String(mode.String()),
	}
	if m.Tag != "" {
		attributes = append(attributes, semconv.MessagingRocketMQMessageTag(m.Tag))
	}
	if len(m.Keys) > 0 {
		attributes = append(attributes, semconv.MessagingRocketMQMessageKeys(m.Keys...))
	}
	if m.ShardingKey != "" { // It may hold any bytes.
		attributes = append(attributes, semconv.MessagingRocketMQMessageGroup(validText(m.ShardingKey)))
	}
	if m.DelayLevel > 0 {
		attributes = append(attributes, semconv.MessagingRocketMQMessageDelayTimeLevel(m.DelayLevel))
	}
	if !m.DeliverAt.IsZero() {
		attributes = append(attributes, semconv.MessagingRocketMQMessageDeliveryTimestampKey.Int64(m.DeliverAt.UnixMilli()))
	}
	return attributes
}

func messageType(m *producer.Message, mode producer.Mode) attribute.KeyValue {
	switch {
	case mode == producer.ModeTransaction:
		return semconv.MessagingRocketMQMessageTypeTransaction
	case m.DelayLevel > 0 || !m.DeliverAt.IsZero():
		return semconv.MessagingRocketMQMessageTypeDelay
	case m.ShardingKey != "":
		return semconv.MessagingRocketMQMessageTypeFifo
	default:
		return semconv.MessagingRocketMQMessageTypeNormal
	}
}

func resultAttributes(r producer.Result) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attemptsKey.Int(r.Attempts)}
	if r.Queue.Broker != "" {
		attributes = append(attributes,
			brokerNameKey.String(r.Queue.Broker),
			semconv.MessagingDestinationPartitionID(strconv.Itoa(r.Queue.ID)),
		)
	}
	return attributes
}

// causes are the values of error.type, the most telling first: a send that ran out
// of time for want of a nameserver is both.
var causes = []struct {
	err  error
	name string
}{
	{producer.ErrInvalidMessage, "invalid_message"},
	{producer.ErrClosed, "closed"},
	{producer.ErrBufferFull, "buffer_full"},
	{producer.ErrOrderBroken, "order_broken"},
	{producer.ErrUnauthorized, "unauthorized"},
	{producer.ErrUnsupported, "unsupported"},
	{producer.ErrTooLate, "too_late"},
	{producer.ErrNotDurable, "not_durable"},
	{producer.ErrTopicNotFound, "topic_not_found"},
	{producer.ErrNoNameServer, "no_nameserver"},
	{producer.ErrNoRoute, "no_route"},
	{context.Canceled, "canceled"},
	{context.DeadlineExceeded, "timeout"},
}

// errorType names err's kind with one of few values, since it labels metrics.
func errorType(err error) attribute.KeyValue {
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			return semconv.ErrorTypeKey.String(cause.name)
		}
	}
	var answer *producer.BrokerError
	if errors.As(err, &answer) {
		return semconv.ErrorTypeKey.String(strconv.Itoa(answer.Code))
	}
	return semconv.ErrorTypeOther
}
