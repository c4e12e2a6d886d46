package protocol

import (
	"cmp"
	"strconv"
)

// TraceGroup starts the name of a group that sends traces.
const TraceGroup = "_INNER_TRACE_PRODUCER"

// DefaultRegion is the region of a broker that is given none.
const DefaultRegion = "DefaultRegion"

// TraceType is the kind of message that a trace record is about.
type TraceType int

// The kinds of message, by their value in a record.
const (
	TraceNormal TraceType = iota
	TraceHalf
	TraceCommit
	TraceDelayed
	TraceOrdered // 5.x only
)

// PubTrace records a send. The body of a trace message is records back to
// back, and their groups and topics have no namespace.
type PubTrace struct {
	At         int64
	Region     string
	Group      string
	Topic      string
	MessageID  string
	Tag        string
	Keys       string
	BrokerAddr string
	BodySize   int // as sent
	CostMillis int64
	Type       TraceType
	OffsetID   string
	Success    bool
}

// Append appends the record.
func (t *PubTrace) Append(dst []byte) []byte {
	return appendTrace(dst, "Pub", decimal(t.At), t.Region, t.Group, t.Topic, t.MessageID,
		orNull(t.Tag), orNull(t.Keys), t.BrokerAddr, decimal(t.BodySize), decimal(t.CostMillis),
		decimal(int(t.Type)), t.OffsetID, strconv.FormatBool(t.Success))
}

// EndTransactionTrace records the decision on a half message.
type EndTransactionTrace struct {
	At            int64
	Region        string
	Group         string
	Topic         string
	MessageID     string
	Tag           string
	Keys          string
	BrokerAddr    string
	TransactionID string
	Decision      int32 // as in [EndTransactionRequest]
	FromCheck     bool
}

// Append appends the record.
func (t *EndTransactionTrace) Append(dst []byte) []byte {
	state := "UNKNOW" // Java's spelling
	switch t.Decision {
	case FlagCommit:
		state = "COMMIT_MESSAGE"
	case FlagRollback:
		state = "ROLLBACK_MESSAGE"
	}
	// Java gives the type as TraceCommit whatever the decision.
	return appendTrace(dst, "EndTransaction", decimal(t.At), t.Region, t.Group, t.Topic, t.MessageID,
		orNull(t.Tag), orNull(t.Keys), t.BrokerAddr, decimal(int(TraceCommit)), orNull(t.TransactionID),
		state, strconv.FormatBool(t.FromCheck))
}

// RecallTrace records the recall of a timer message.
type RecallTrace struct {
	At        int64
	Region    string
	Group     string
	Topic     string
	MessageID string
	Success   bool
}

// Append appends the record.
func (t *RecallTrace) Append(dst []byte) []byte {
	return appendTrace(dst, "Recall", decimal(t.At), t.Region, t.Group, t.Topic, t.MessageID,
		strconv.FormatBool(t.Success))
}

func appendTrace(dst []byte, kind string, fields ...string) []byte {
	dst = append(dst, kind...)
	for _, field := range fields {
		dst = append(append(dst, NameSeparator), field...)
	}
	return append(dst, PropertySeparator)
}

// orNull writes an absent value as Java does.
func orNull(s string) string { return cmp.Or(s, "null") }
