package main

import (
	"crypto/tls"
	"errors"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/feed"
	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/producer"
)

// advisedError is an error with advice, for when none more precise is known.
type advisedError struct {
	error
	advice string
}

func (e advisedError) Unwrap() error { return e.error }

const brokerAdvice = "Clients dial each broker at the address that it advertises (brokerIP1, or --advertise of 'liftoff serve'). " +
	"Check that it runs and can be reached there, or raise --timeout."

// adviceFor says what the user can do about err, or returns "".
func adviceFor(err error) string {
	var (
		advised advisedError
		answer  *producer.BrokerError
	)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "Name the authority that signed the server's certificate with --tls-ca, and the name in it with --tls-server-name."
	case errors.Is(err, producer.ErrUnauthorized):
		return "Set " + accessKeyVar + " and " + secretKeyVar + " to an account with rights to the topic and, for tail, to its --group."
	case errors.Is(err, producer.ErrNoNameServer) && errors.Is(err, producer.ErrUnsupported):
		return "That server is no nameserver, and may be a broker. Give a nameserver's address, whose port is usually 9876."
	case errors.Is(err, producer.ErrNoNameServer) && (errors.Is(err, remoting.ErrClosed) || errors.As(err, new(tls.RecordHeaderError))):
		return "Check that this is a nameserver's address, and whether it wants TLS (--tls) or a client certificate (--tls-cert)."
	case errors.Is(err, producer.ErrNoNameServer):
		return "Start a cluster with 'liftoff serve', or name yours with --nameserver or NAMESRV_ADDR."
	case errors.Is(err, producer.ErrTopicNotFound):
		return "Check the topic's name and --namespace, or create it: 'liftoff serve --topic NAME', or 'mqadmin updateTopic' on RocketMQ."
	case errors.Is(err, producer.ErrUnsupported):
		return "A time of delivery needs RocketMQ 5. On 4.9, use --delay-level."
	case errors.Is(err, producer.ErrNoRoute):
		return "Run 'liftoff route TOPIC' to see which brokers may be written to."
	case errors.Is(err, lines.ErrTooLarge):
		return "If the brokers take larger messages, raise --max-size."
	case errors.Is(err, lines.ErrNotRecord):
		return `A line looks like {"body":"A-17","tag":"paid"}. To send each line as it is, add --input=text.`
	case errors.Is(err, feed.ErrStalled):
		return "Run 'liftoff route TOPIC' to see which brokers answer, or raise --timeout."
	case errors.As(err, &answer) && answer.Code == protocol.SubscriptionGroupNotExist:
		return "Name a consumer group that exists with --group."
	case answer != nil:
		return "" // the broker was reached, and its remark says the rest
	case errors.As(err, &advised):
		return advised.advice
	default:
		return ""
	}
}
