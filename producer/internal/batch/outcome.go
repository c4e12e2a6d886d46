package batch

import (
	"strings"
	"time"

	"github.com/liftoff/liftoff/route"
)

// Recipient hears how a message ended.
type Recipient interface {
	// Report is called once. The message was at index in the request that o is
	// about. r and o are valid only until it returns.
	Report(r *Record, index int, o *Outcome)
}

// Outcome is how the messages of one batch ended.
type Outcome struct {
	Topic string
	// Receipt is filled if Stored, which may go with an error that says that the
	// messages are not durable. Of a oneway batch it has the Queue alone.
	Receipt
	Stored bool
	Err    error
	// Attempts is how many requests carried the messages, and History the latest
	// that failed, followed by the brokers that could not be reached.
	Attempts int
	History  []FailedAttempt
	// InDoubt names the brokers that may hold a copy, beside that of the Receipt.
	InDoubt []string
	// At is the time of the outcome, on the engine's clock.
	At time.Duration
}

// FailedAttempt is one failed try at one broker.
type FailedAttempt struct {
	Broker, Addr string
	Err          error
}

// Receipt is a broker's word that it stored the messages of a request.
type Receipt struct {
	Queue route.Queue
	Addr  string
	// Offset is the first message's. It is a position in Queue only if Placed: a
	// delayed or transactional message waits in a queue of the broker's own.
	Offset int64
	Placed bool
	// OffsetIDs has one for each message, joined by commas.
	OffsetIDs     string
	TransactionID string
	RecallHandle  string
	Region        string
	TraceOn       bool
}

// OffsetID returns the broker's id of the message at index, or "" if it gave none.
// A broker's ids all have one length, so none is searched for.
func (r *Receipt) OffsetID(index int) string {
	length := strings.IndexByte(r.OffsetIDs, ',')
	if length < 0 {
		length = len(r.OffsetIDs)
	}
	if start := index * (length + 1); start+length <= len(r.OffsetIDs) {
		return r.OffsetIDs[start : start+length]
	}
	return ""
}
