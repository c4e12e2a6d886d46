package protocol

import (
	"errors"
	"fmt"
	"strings"
)

// The causes that package route tells from a nameserver that fails, and that
// package connect exports.
var (
	// ErrUnauthorized reports that credentials or rights were refused.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrUnsupported reports a feature that the server or this client lacks.
	ErrUnsupported = errors.New("not supported by the broker")
	// ErrStaticTopic reports a topic whose queue ids the brokers translate.
	ErrStaticTopic = fmt.Errorf("%w or by this client: it is a static topic", ErrUnsupported)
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

// meaning is what a refusal says, as a set of facts.
type meaning uint

const (
	mayPass meaning = 1 << iota // The same request may succeed later.
	free                        // It is passing, and stored nothing.
	maybeStored
	blamesBatch
	blamesRoute
	blamesBroker

	badCredentials
	noRight
	noTopic
	unsupported
	needsKeys

	// inDoubt is a fault of the broker's that may have come after the store.
	inDoubt = mayPass | maybeStored | blamesRoute | blamesBroker
)

// meaning goes by the remark where a code stands for several things. Names inside
// a remark are the user's, so each phrase is one that no name can hold, or is
// unlikely to. A remark that is not known gets its code's most cautious meaning.
func (r Refusal) meaning() meaning {
	switch r.Code {
	case SystemError, NoPermission:
		if m := r.accessMeaning(); m != 0 {
			return m
		}
		if r.Code == SystemError {
			return r.errorMeaning()
		}
		if r.says("transaction message is forbidden", "recall failed, operation is forbidden") {
			return unsupported
		}
		return mayPass | blamesRoute | blamesBroker // The broker is read-only.
	case SystemBusy:
		return r.busyMeaning()
	case MessageIllegal, InvalidParameter:
		return r.illegalMeaning()
	case FlowControl:
		return mayPass | free | blamesBroker
	case ServiceNotAvailable, GoAway: // DLedger too gives code 14 only before it appends.
		return mayPass | free | blamesRoute | blamesBroker
	case NoBuyerID, NotInCurrentUnit:
		return mayPass | blamesRoute | blamesBroker
	case TopicNotExist:
		return mayPass | blamesRoute | noTopic
	case NotLeaderForQueue:
		return mayPass | blamesRoute
	case NotSupported:
		return unsupported | blamesBatch
	case VersionNotSupported, SubscriptionGroupNotExist:
		return 0
	default:
		return maybeStored
	}
}

// accessMeaning knows the refusals of 4.9's ACL, which come as any exception, those
// of a 5.x broker, and those of a proxy, which come with code 1 and no class name.
func (r Refusal) accessMeaning() meaning {
	switch {
	case r.says("has no permission to access", "Authorization failed", "AuthorizationException"):
		return noRight
	case r.says("AclException", "AuthenticationException", "Authentication failed", "User:", "check signature failed", "username cannot be"):
		return badCredentials
	default:
		return 0
	}
}

func (r Refusal) errorMeaning() meaning {
	switch {
	case r.staleQueue():
		return mayPass | free | blamesRoute
	case r.says("size exceeded"): // 5.x throws this for an oversized batch.
		return blamesBatch
	case r.says("timer message is not enabled"):
		return unsupported
	case r.says("timer message is under flow control"):
		return mayPass | free
	case r.says("broker unable to service"):
		return mayPass | free | blamesBroker
	default:
		// That includes "in-sync replicas not enough": a master says it before it
		// stores, but DLedger when it has appended and no quorum has answered yet.
		return inDoubt
	}
}

func (r Refusal) busyMeaning() meaning {
	switch {
	case r.says("[PC_SYNCHRONIZED]"): // DLedger says so when it loses the lead halfway through a batch.
		return inDoubt
	case r.says("[REJECTREQUEST]"): // So does a master that has become a slave.
		return mayPass | free | blamesRoute | blamesBroker
	default:
		return mayPass | free | blamesBroker
	}
}

func (r Refusal) illegalMeaning() meaning {
	switch {
	case r.staleQueue():
		return mayPass | free | blamesRoute
	case r.says("expected type is UNSPECIFIED"):
		// A proxy finds no type for a topic that does not exist, nor when a broker is
		// slow to tell it.
		return mayPass | noTopic
	case r.says("message key is missing"):
		return needsKeys | blamesBatch
	default:
		return blamesBatch
	}
}

// staleQueue reports whether the topic has fewer queues than the route said.
func (r Refusal) staleQueue() bool { return strings.HasPrefix(r.Remark, "request queueId[") }

func (r Refusal) says(phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(r.Remark, phrase) {
			return true
		}
	}
	return false
}

func (r Refusal) means(facts meaning) bool { return r.meaning()&facts != 0 }

// Remedy returns what to do with the messages of a send that was refused.
func (r Refusal) Remedy() Remedy {
	switch {
	case r.means(free):
		return RetryFree
	case r.means(mayPass):
		return Retry
	default:
		return GiveUp
	}
}

// MaybeStored reports whether a broker may hold a message of the send all the same.
func (r Refusal) MaybeStored() bool { return r.means(maybeStored) }

// NotDurable reports whether the master stored the messages, and only their flush
// or their copy to a slave is unconfirmed.
func (r Refusal) NotDurable() bool {
	return r.Code == FlushDiskTimeout || r.Code == SlaveNotAvailable || r.Code == FlushSlaveTimeout
}

// Unauthorized reports whether credentials or rights were refused.
func (r Refusal) Unauthorized() bool { return r.means(badCredentials | noRight) }

// LacksRight reports whether a 5.x server took the credentials, and refused them
// this one request.
func (r Refusal) LacksRight() bool { return r.means(noRight) }

// TopicNotFound reports whether the server does not have the topic.
func (r Refusal) TopicNotFound() bool { return r.means(noTopic) }

// Unsupported reports whether the server lacks the feature that was asked for, or
// has it switched off.
func (r Refusal) Unsupported() bool { return r.means(unsupported) }

// NeedsKeys reports whether a compaction topic refused a message for having no key.
// A broker checks that only in a single send.
func (r Refusal) NeedsKeys() bool { return r.means(needsKeys) }

// TooLate reports whether a recall was refused because its message is due.
func (r Refusal) TooLate() bool { return r.Code == IllegalOperation && r.says("timestamp invalid") }

// RecallMayPass reports whether a recall that was refused is worth repeating. A slave
// refuses one with the code that after a send means "stored".
func (r Refusal) RecallMayPass() bool {
	return r.means(mayPass) && !r.means(noTopic) || r.Code == SlaveNotAvailable
}

// BlamesBatch reports whether smaller batches of the same messages might pass.
func (r Refusal) BlamesBatch() bool { return r.means(blamesBatch) }

// BlamesRoute reports whether the nameservers may know better by now.
func (r Refusal) BlamesRoute() bool { return r.means(blamesRoute) }

// BlamesBroker reports whether other topics' messages would be refused too.
func (r Refusal) BlamesBroker() bool { return r.means(blamesBroker) }
