package producer

import (
	"context"
	"fmt"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/route"
)

// Hooks are optional funcs that watch a producer; see [WithHooks]. They cost
// nothing when unset, should be quick, and must not call Flush or Close.
//
// The hooks from AfterAttempt on, and the AfterSend of a future, run one at a time
// on a goroutine of their own. It drops events once it is 65,536 behind.
type Hooks struct {
	// BeforeSend is called for each valid message, on the sender's goroutine.
	BeforeSend func(*BeforeSendEvent)
	// AfterSend is called once for each message that got as far as BeforeSend:
	// before a blocking call returns, or before an async callback runs.
	AfterSend func(AfterSendEvent)
	// AfterAttempt is called when a request with messages has ended.
	AfterAttempt func(AttemptEvent)
	// OnHealth is called when a broker's state changes.
	OnHealth func(HealthEvent)
	// OnRoute is called when a topic's route is first known, and when it changes.
	OnRoute func(RouteEvent)
	// AfterDecision is called when [Producer.SendInTransaction] has decided the fate
	// of a half message that was stored.
	AfterDecision func(DecisionEvent)
	// AfterCheck is called when the func of [WithTransactionChecker] has returned, and
	// the broker has been told any decision.
	AfterCheck func(DecisionEvent)
	// AfterRecall is called for each call of [Producer.Recall].
	AfterRecall func(RecallEvent)
}

// Mode is the method by which a message was sent.
type Mode int

// The modes, in the order of Send, SendAsync, SendFuture, SendOneway, SendBatch,
// SendInTransaction and Request.
const (
	ModeSync Mode = iota
	ModeAsync
	ModeFuture
	ModeOneway
	ModeBatch
	ModeTransaction
	ModeRequest
)

// String returns the mode's name in lower case, such as "sync".
func (m Mode) String() string {
	names := [...]string{"sync", "async", "future", "oneway", "batch", "transaction", "request"}
	if m < 0 || int(m) >= len(names) {
		return "unknown"
	}
	return names[m]
}

func (m Mode) blocks() bool { return m != ModeAsync && m != ModeFuture }

// BeforeSendEvent describes a message about to be sent. It is valid only until
// the hook returns.
type BeforeSendEvent struct {
	// Context is the send's. A hook may replace it with one that carries values
	// to AfterSend, which does not affect the send.
	Context context.Context
	// Message is a shallow copy of the caller's, with ID set. It is for reading.
	Message Message
	Mode    Mode
	// ClientID is the name by which brokers know the producer.
	ClientID string
	// Namespace is that of [WithNamespace] or else of [WithNamespaceV2], if any.
	Namespace string

	added []byte // encoded properties
	need  headerNeed
	err   error
}

// SetProperty sets a property on the outgoing copy of the message, over any of that
// name. An empty value is ignored, and a property that [Message] does not allow
// fails the send.
func (e *BeforeSendEvent) SetProperty(name, value string) {
	if value == "" {
		return
	}
	if err := checkProperty(name, value); err != nil {
		e.err = invalid(fmt.Sprintf("a hook's property %.64q", name), err)
		return
	}
	e.added, e.need = protocol.AppendProperty(e.added, name, value), max(e.need, headerNeedOf(name))
}

// AfterSendEvent is the outcome of one message.
type AfterSendEvent struct {
	// Context is what BeforeSend left, and may have ended.
	Context context.Context
	Topic   string
	Mode    Mode
	// Start and Duration span the send, without any wait for the hook's turn.
	Start    time.Time
	Duration time.Duration
	Result   Result
	Err      error
	// Addr is that of the broker that stored the message or else, after a failure, of
	// the last of [SendError.Attempts]. It is empty if there is neither.
	Addr string
}

// AttemptEvent describes one request that carried messages.
type AttemptEvent struct {
	_ [0]func() // not comparable, so that it can grow

	Queue    route.Queue
	Addr     string
	Messages int
	Duration time.Duration
	// Err is nil if the broker stored the messages, or a oneway request was written.
	Err error
}

// HealthEvent describes a change in a broker's state.
type HealthEvent struct {
	_ [0]func() // not comparable, so that it can grow

	Broker   string
	Addr     string
	From, To route.State
	// Err is the broker's latest failure, or nil if it is well, slow or quiet.
	Err error
}

// RouteEvent describes a topic's new route.
type RouteEvent struct {
	Topic string
	// Queues are the writable queues. The hook must not change them.
	Queues []route.Queue
}

// DecisionEvent describes what was decided about a transactional message.
type DecisionEvent struct {
	_ [0]func() // not comparable, so that it can grow

	Topic string
	// ID is the message's, and Addr that of the broker that holds it.
	ID   string
	Addr string
	// Decision and Confirmed are as in [TxResult]. A checker that failed counts as [Unknown].
	Decision  Decision
	Confirmed bool
	// Err is the error of SendInTransaction or of the checker, or else why the broker
	// did not acknowledge the decision.
	Err error
}

// RecallEvent is the outcome of a call of [Producer.Recall].
type RecallEvent struct {
	_ [0]func() // not comparable, so that it can grow

	// Topic and ID are the message's. They are empty if the handle could not be read.
	Topic string
	ID    string
	Err   error
}
