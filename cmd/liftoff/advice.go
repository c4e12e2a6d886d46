package main

import (
	"crypto/tls"
	"errors"

	"github.com/liftoff/liftoff/admin"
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

// unsupportedError is an error with advice, for a broker that lacks what the command needs.
type unsupportedError advisedError

func (e unsupportedError) Unwrap() error { return e.error }

// ifUnsupported says what a command needs of a broker that turns out to lack it.
func ifUnsupported(err error, advice string) error {
	if errors.Is(err, producer.ErrUnsupported) {
		return unsupportedError{err, advice}
	}
	return err
}

const brokerAdvice = "Clients dial each broker at the address that it advertises (brokerIP1, or --advertise of 'liftoff serve'). " +
	"Check that it runs and can be reached there, or raise --timeout."

// adviceFor says what the user can do about err, or returns "".
func adviceFor(err error) string {
	var (
		advised     advisedError
		unsupported unsupportedError
		answer      *producer.BrokerError
	)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "Name the authority that signed the server's certificate with --tls-ca, and the name in it with --tls-server-name."
	case errors.Is(err, producer.ErrUnauthorized):
		return "Set " + accessKeyVar + " and " + secretKeyVar + " to an account with rights to the topic and, for a command that reads, to its --group or --read-group."
	case errors.Is(err, producer.ErrNoNameServer) && errors.Is(err, producer.ErrUnsupported):
		return "That server is no nameserver, and may be a broker. Give a nameserver's address, whose port is usually 9876."
	case errors.Is(err, producer.ErrNoNameServer) && (errors.Is(err, remoting.ErrClosed) || errors.As(err, new(tls.RecordHeaderError))):
		return "Check that this is a nameserver's address, and whether it wants TLS (--tls) or a client certificate (--tls-cert)."
	case errors.Is(err, producer.ErrNoNameServer):
		return "Start a cluster with 'liftoff serve', or name yours with --nameserver or NAMESRV_ADDR."
	case errors.Is(err, producer.ErrTopicNotFound):
		return "Check the topic's name and --namespace, or create it: 'liftoff topic create NAME', or 'liftoff serve --topic NAME'."
	case errors.Is(err, admin.ErrGroupNotFound):
		return "Check the group's name and --namespace against 'liftoff group list'."
	case errors.Is(err, admin.ErrGroupLocked):
		return "Stop the group's ordered consumers, replay, and start them again. The locks of one that crashed last a minute."
	case errors.Is(err, admin.ErrTooManyMatches):
		return "To see all, filter the output of 'liftoff tail TOPIC --json --from AGE'."
	case errors.Is(err, producer.ErrTooLate):
		return "The message is due, so its consumers get it. A recall must come more than a second before a message's time."
	case errors.Is(err, lines.ErrDeadLetter):
		return "To send dead letters back to a group, run 'liftoff replay GROUP'."
	case errors.As(err, &unsupported):
		return unsupported.advice
	case errors.Is(err, producer.ErrNoRoute):
		return "Run 'liftoff route TOPIC' to see which brokers may be written to."
	case errors.Is(err, lines.ErrTooLarge):
		return "If the brokers take larger messages, raise --max-size."
	case errors.Is(err, lines.ErrNotRecord):
		return `A line looks like {"body":"A-17","tag":"paid"}. To send each line as it is, add --input=text.`
	case errors.Is(err, feed.ErrStalled):
		return "Run 'liftoff route TOPIC' to see which brokers answer, or raise --timeout."
	case errors.As(err, &answer) && answer.Code == protocol.SubscriptionGroupNotExist:
		return "Name a consumer group that exists with --group or --read-group."
	case answer != nil:
		return "" // the broker was reached, and its remark says the rest
	case errors.As(err, &advised):
		return advised.advice
	default:
		return ""
	}
}
