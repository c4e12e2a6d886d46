package protocol

import (
	"slices"
	"strings"
)

// Refusal is an answer other than [Success]. Its methods say what it means for
// the request that drew it.
type Refusal struct {
	Code   int
	Remark string
}

// Remedy is what to do about a refusal.
type Remedy int

const (
	// GiveUp is for a refusal that a retry cannot change.
	GiveUp Remedy = iota
	// Retry is for a refusal that may pass. It costs one of a message's retries.
	Retry
	// RetryFree is for a passing refusal that stored nothing, and costs only time.
	RetryFree
)

// Remedy returns what to do with the messages of a send that was refused.
func (r Refusal) Remedy() Remedy {
	if r.Unauthorized() || r.tooLarge() {
		return GiveUp
	}
	switch r.Code {
	case SystemBusy, ServiceNotAvailable, GoAway:
		return RetryFree
	case SystemError, NoPermission, TopicNotExist, NoBuyerID, NotInCurrentUnit, FlowControl, NotLeaderForQueue:
		return Retry
	default:
		return GiveUp
	}
}

// MaybeStored reports whether a broker may hold a message of the send all the same.
func (r Refusal) MaybeStored() bool {
	switch r.Code {
	case SystemBusy, NotSupported, MessageIllegal, ServiceNotAvailable, VersionNotSupported, NoPermission, TopicNotExist,
		SubscriptionGroupNotExist, InvalidParameter, NoBuyerID, NotInCurrentUnit, FlowControl, NotLeaderForQueue, GoAway:
		return false
	default: // A system error can come from before the store or after it.
		return !r.Unauthorized() && !r.tooLarge()
	}
}

// NotDurable reports whether the master stored the messages, and only their flush
// or their copy to a slave is unconfirmed.
func (r Refusal) NotDurable() bool {
	return r.Code == FlushDiskTimeout || r.Code == SlaveNotAvailable || r.Code == FlushSlaveTimeout
}

// Unauthorized reports whether credentials or rights were refused. It goes by the
// remark, since 4.9 refuses with the code of any exception and 5.x with that of a
// read-only broker.
func (r Refusal) Unauthorized() bool {
	switch r.Code {
	case SystemError:
		return r.says("AclException", "AuthenticationException", "AuthorizationException")
	case NoPermission:
		return r.says("AclException", "Authentication failed", "Authorization failed", "User:",
			"check signature failed", "username cannot be", "has no permission to access")
	default:
		return false
	}
}

// TopicNotFound reports whether the server does not have the topic.
func (r Refusal) TopicNotFound() bool { return r.Code == TopicNotExist }

// Unsupported reports whether the server lacks the feature that was asked for.
func (r Refusal) Unsupported() bool { return r.Code == NotSupported }

// NeedsKeys reports whether a compaction topic refused a message for having no key.
// A broker checks that only in a single send.
func (r Refusal) NeedsKeys() bool {
	return r.Code == MessageIllegal && r.says("message key is missing")
}

// BlamesBatch reports whether smaller batches of the same messages might pass.
func (r Refusal) BlamesBatch() bool {
	return r.Remedy() == GiveUp && (r.Code == MessageIllegal || r.Code == NotSupported || r.Code == InvalidParameter || r.tooLarge())
}

// BlamesRoute reports whether the nameservers may know better by now.
func (r Refusal) BlamesRoute() bool {
	return r.Remedy() != GiveUp && r.Code != SystemBusy && r.Code != FlowControl
}

// BlamesBroker reports whether other topics' messages would be refused too.
func (r Refusal) BlamesBroker() bool {
	return r.Remedy() != GiveUp && r.Code != TopicNotExist && r.Code != NotLeaderForQueue
}

// tooLarge recognises the exception with which 5.x refuses an oversized batch.
func (r Refusal) tooLarge() bool { return r.Code == SystemError && r.says("size exceeded") }

// says matches within the remark's free text. Names inside it are the user's,
// so each phrase is one that a topic's name is unlikely to hold.
func (r Refusal) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(r.Remark, phrase) })
}
