package producer

import (
	"errors"
	"slices"
	"strings"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// remedy is what to do with the messages of a request that failed.
type remedy int

const (
	giveUp    remedy = iota
	retry            // costs one of the message's retries
	retryFree        // a passing refusal that stored nothing: costs only time
)

// answerError returns nil for a successful response.
func answerError(response *remoting.Frame) error {
	if response.Code == protocol.Success {
		return nil
	}
	return &BrokerError{Code: response.Code, Remark: response.Remark}
}

// brokerAnswer returns the answer that err holds, or nil if there was none.
func brokerAnswer(err error) *BrokerError {
	if err == nil {
		return nil
	}
	var answer *BrokerError
	errors.As(err, &answer)
	return answer
}

// judge says what a failed request calls for, and whether it may have stored its
// messages.
func judge(err error) (r remedy, maybeStored bool) {
	switch answer := brokerAnswer(err); {
	case answer != nil:
		return answer.remedy(), answer.maybeStored()
	case errors.Is(err, remoting.ErrNotSent):
		return retryFree, false
	default:
		return retry, true
	}
}

func (e *BrokerError) remedy() remedy {
	if e.unauthorized() || e.tooLarge() {
		return giveUp
	}
	switch e.Code {
	case protocol.SystemBusy, protocol.ServiceNotAvailable, protocol.GoAway:
		return retryFree
	case protocol.SystemError, protocol.NoPermission, protocol.TopicNotExist, protocol.NoBuyerID,
		protocol.NotInCurrentUnit, protocol.FlowControl, protocol.NotLeaderForQueue:
		return retry
	default:
		return giveUp
	}
}

func (e *BrokerError) maybeStored() bool {
	switch e.Code {
	case protocol.SystemBusy, protocol.NotSupported, protocol.MessageIllegal, protocol.ServiceNotAvailable,
		protocol.VersionNotSupported, protocol.NoPermission, protocol.TopicNotExist,
		protocol.SubscriptionGroupNotExist, protocol.InvalidParameter, protocol.NoBuyerID,
		protocol.NotInCurrentUnit, protocol.FlowControl, protocol.NotLeaderForQueue, protocol.GoAway:
		return false
	default: // a system error can come from before the store or after it
		return !e.unauthorized() && !e.tooLarge()
	}
}

func (e *BrokerError) notDurable() bool {
	return e.Code == protocol.FlushDiskTimeout || e.Code == protocol.SlaveNotAvailable || e.Code == protocol.FlushSlaveTimeout
}

// unauthorized goes by the remark, since 4.9 refuses with the code of any
// exception and 5.x with that of a read-only broker.
func (e *BrokerError) unauthorized() bool {
	switch e.Code {
	case protocol.SystemError:
		return e.says("AclException", "AuthenticationException", "AuthorizationException")
	case protocol.NoPermission:
		return e.says("AclException", "Authentication failed", "Authorization failed", "User:",
			"check signature failed", "username cannot be", "has no permission to access")
	default:
		return false
	}
}

// tooLarge recognises the exception with which 5.x refuses an oversized batch.
func (e *BrokerError) tooLarge() bool {
	return e.Code == protocol.SystemError && e.says("size exceeded")
}

// blamesBatch reports whether smaller batches of the same messages might pass.
func (e *BrokerError) blamesBatch() bool {
	return e.Code == protocol.MessageIllegal || e.Code == protocol.NotSupported ||
		e.Code == protocol.InvalidParameter || e.tooLarge()
}

// blamesRoute reports whether the nameservers may know better by now.
func (e *BrokerError) blamesRoute() bool {
	return e.remedy() != giveUp && e.Code != protocol.SystemBusy && e.Code != protocol.FlowControl
}

// blamesBroker reports whether other messages would be refused too.
func (e *BrokerError) blamesBroker() bool {
	return e.remedy() != giveUp && e.Code != protocol.TopicNotExist && e.Code != protocol.NotLeaderForQueue
}

// says matches within the remark's free text. Names inside it are the user's,
// so each phrase is one that a topic's name is unlikely to hold.
func (e *BrokerError) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(e.Remark, phrase) })
}
