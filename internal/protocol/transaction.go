package protocol

import (
	"strconv"

	"github.com/liftoff/liftoff/internal/remoting"
)

// EndTransactionRequest is the header of [EndTransaction], which commits or
// rolls back a half message.
type EndTransactionRequest struct {
	Group           string
	Topic           string
	Broker          string
	QueueOffset     int64 // of the half message
	CommitLogOffset int64 // of the half message
	Decision        int32 // FlagCommit, FlagRollback, or 0 for unknown
	FromCheck       bool
	MessageID       string // the message's [PropID]
	TransactionID   string
}

// Fields encodes r.
func (r EndTransactionRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("producerGroup", r.Group)
	fs.Add("topic", r.Topic)
	fs.Add("bname", r.Broker)
	fs.Add("tranStateTableOffset", decimal(r.QueueOffset))
	fs.Add("commitLogOffset", decimal(r.CommitLogOffset))
	fs.Add("commitOrRollback", decimal(r.Decision))
	fs.Add("fromTransactionCheck", strconv.FormatBool(r.FromCheck))
	fs.Add("msgId", r.MessageID)
	fs.Add("transactionId", r.TransactionID)
	return fs
}

// ParseEndTransactionRequest decodes an [EndTransactionRequest].
func ParseEndTransactionRequest(fs remoting.Fields) (EndTransactionRequest, error) {
	h := headerReader{fields: fs}
	h.require("producerGroup", "tranStateTableOffset", "commitLogOffset", "commitOrRollback")
	r := EndTransactionRequest{
		Group:           h.string("producerGroup"),
		Topic:           h.string("topic"),
		Broker:          h.string("bname"),
		QueueOffset:     h.int64("tranStateTableOffset"),
		CommitLogOffset: h.int64("commitLogOffset"),
		Decision:        h.int32("commitOrRollback"),
		FromCheck:       h.bool("fromTransactionCheck"),
		MessageID:       h.string("msgId"),
		TransactionID:   h.string("transactionId"),
	}
	return r, h.err
}

// CheckTransactionRequest is the header of [CheckTransactionState], with which
// a broker asks for a decision. The body is the half message as a [Record].
type CheckTransactionRequest struct {
	Topic           string // 5.x only, and there the topic of half messages
	Broker          string
	QueueOffset     int64
	CommitLogOffset int64
	MessageID       string
	TransactionID   string
	OffsetID        string
}

// Fields encodes r.
func (r CheckTransactionRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("topic", r.Topic)
	fs.Add("bname", r.Broker)
	fs.Add("tranStateTableOffset", decimal(r.QueueOffset))
	fs.Add("commitLogOffset", decimal(r.CommitLogOffset))
	fs.Add("msgId", r.MessageID)
	fs.Add("transactionId", r.TransactionID)
	fs.Add("offsetMsgId", r.OffsetID)
	return fs
}

// ParseCheckTransactionRequest decodes a [CheckTransactionRequest].
func ParseCheckTransactionRequest(fs remoting.Fields) (CheckTransactionRequest, error) {
	h := headerReader{fields: fs}
	h.require("tranStateTableOffset", "commitLogOffset")
	r := CheckTransactionRequest{
		Topic:           h.string("topic"),
		Broker:          h.string("bname"),
		QueueOffset:     h.int64("tranStateTableOffset"),
		CommitLogOffset: h.int64("commitLogOffset"),
		MessageID:       h.string("msgId"),
		TransactionID:   h.string("transactionId"),
		OffsetID:        h.string("offsetMsgId"),
	}
	return r, h.err
}
