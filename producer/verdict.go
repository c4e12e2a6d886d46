package producer

import (
	"errors"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// remedy is what to do with the messages of a request that failed.
type remedy = protocol.Remedy

const (
	giveUp    = protocol.GiveUp
	retry     = protocol.Retry
	retryFree = protocol.RetryFree
)

// answerError returns nil for a successful response.
func answerError(response *remoting.Frame) error {
	if response.Code == protocol.Success {
		return nil
	}
	return &BrokerError{Code: response.Code, Remark: response.Remark}
}

// brokerAnswer returns the answer that err holds, or nil if there was none.
func brokerAnswer(err error) *protocol.Refusal {
	var answer *BrokerError
	if err == nil || !errors.As(err, &answer) {
		return nil
	}
	return &protocol.Refusal{Code: answer.Code, Remark: answer.Remark}
}

// judge says what a failed request calls for, and whether it may have stored its
// messages.
func judge(err error) (r remedy, maybeStored bool) {
	switch answer := brokerAnswer(err); {
	case answer != nil:
		return answer.Remedy(), answer.MaybeStored()
	case errors.Is(err, remoting.ErrNotSent):
		return retryFree, false
	default:
		return retry, true
	}
}
