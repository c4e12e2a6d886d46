package protocol

import (
	"cmp"
	"strconv"

	"github.com/liftoff/liftoff/internal/remoting"
)

// MaxMessageSize is the largest body, or batch, that leaves room in a frame for its
// header and properties.
const MaxMessageSize = remoting.MaxFrameSize - 1<<20

// SendRequest is the header of every kind of send. The frame's body is the
// message's, or the entries of a batch.
type SendRequest struct {
	Group      string
	Topic      string
	Broker     string
	QueueID    int // negative: the broker picks
	SysFlag    int32
	Flag       int32
	BornAt     int64
	Properties string
	Batch      bool // this, not the request code, makes the body a batch

	DefaultTopic       string // "" is sent as [DefaultTopic]
	DefaultTopicQueues int    // 0 is sent as [DefaultTopicQueues]
	ReconsumeTimes     int
	MaxReconsumeTimes  *int // for retry topics; nil leaves it to the group
}

// sendKeys names the fields of a send, which have two spellings.
type sendKeys struct {
	group, topic, defaultTopic, defaultQueues, queueID, sysFlag, bornAt, flag string
	properties, reconsumeTimes, unitMode, maxReconsumeTimes, batch, broker    string
}

func shortSendKeys() sendKeys {
	return sendKeys{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n"}
}

func longSendKeys() sendKeys {
	return sendKeys{
		"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp", "flag",
		"properties", "reconsumeTimes", "unitMode", "maxReconsumeTimes", "batch", "bname",
	}
}

// Fields encodes r with the short names of [SendMessageV2], [SendBatchMessage]
// and [SendReplyMessageV2].
func (r SendRequest) Fields() remoting.Fields { return new(SendEncoder).Fields(&r) }

// LongFields encodes r with the names of [SendMessage] and [SendReplyMessage].
func (r SendRequest) LongFields() remoting.Fields { return new(SendEncoder).encode(&r, longSendKeys()) }

// SendEncoder encodes one header after another in the same memory. The zero value
// is ready.
type SendEncoder struct {
	fields   [18]remoting.Field // with room for a signature
	bornAt   int64
	bornText string
}

// Fields is [SendRequest.Fields], whose result is valid until the next call.
func (e *SendEncoder) Fields(r *SendRequest) remoting.Fields { return e.encode(r, shortSendKeys()) }

func (e *SendEncoder) encode(r *SendRequest, k sendKeys) remoting.Fields {
	if r.BornAt != e.bornAt || e.bornText == "" {
		e.bornAt, e.bornText = r.BornAt, decimal(r.BornAt)
	}
	fs := remoting.Fields(e.fields[:0])
	fs.Add(k.group, r.Group)
	fs.Add(k.topic, r.Topic)
	fs.Add(k.defaultTopic, cmp.Or(r.DefaultTopic, DefaultTopic))
	fs.Add(k.defaultQueues, decimal(cmp.Or(r.DefaultTopicQueues, DefaultTopicQueues)))
	fs.Add(k.queueID, decimal(r.QueueID))
	fs.Add(k.sysFlag, decimal(r.SysFlag))
	fs.Add(k.bornAt, e.bornText)
	fs.Add(k.flag, decimal(r.Flag))
	fs.Add(k.properties, r.Properties)
	fs.Add(k.reconsumeTimes, decimal(r.ReconsumeTimes))
	fs.Add(k.unitMode, "false")
	if r.MaxReconsumeTimes != nil {
		fs.Add(k.maxReconsumeTimes, decimal(*r.MaxReconsumeTimes))
	}
	fs.Add(k.batch, strconv.FormatBool(r.Batch))
	fs.Add(k.broker, r.Broker)
	if r.Batch && k.broker != "bname" { // For code 320, a proxy up to 5.3.2 reads only the long name.
		fs.Add("bname", r.Broker)
	}
	return fs
}

// ParseSendRequest decodes a send's header, with the names that its code implies.
func ParseSendRequest(f *remoting.Frame) (SendRequest, error) {
	if f.Code == SendMessage || f.Code == SendReplyMessage {
		return parseSend(f.Fields, longSendKeys())
	}
	return parseSend(f.Fields, shortSendKeys())
}

// CountMessages returns how many messages a send carries, without decoding them.
// Of a malformed batch it counts the entries before the flaw.
func CountMessages(f *remoting.Frame) int {
	h := headerReader{fields: f.Fields}
	if !h.bool(shortSendKeys().batch) && !h.bool(longSendKeys().batch) {
		return 1
	}
	count := 0
	for rest := f.Body; len(rest) > 0; count++ {
		var err error
		if _, rest, err = NextEntry(rest); err != nil {
			break
		}
	}
	return count
}

func parseSend(fs remoting.Fields, k sendKeys) (SendRequest, error) {
	h := headerReader{fields: fs}
	h.require(k.topic, k.queueID, k.sysFlag, k.bornAt, k.flag)
	r := SendRequest{
		Group:              h.string(k.group),
		Topic:              h.string(k.topic),
		Broker:             cmp.Or(h.string(k.broker), h.string("bname")),
		QueueID:            h.int(k.queueID),
		SysFlag:            h.int32(k.sysFlag),
		Flag:               h.int32(k.flag),
		BornAt:             h.int64(k.bornAt),
		Properties:         h.string(k.properties),
		Batch:              h.bool(k.batch),
		DefaultTopic:       h.string(k.defaultTopic),
		DefaultTopicQueues: h.int(k.defaultQueues),
		ReconsumeTimes:     h.int(k.reconsumeTimes),
	}
	if h.string(k.maxReconsumeTimes) != "" {
		limit := h.int(k.maxReconsumeTimes)
		r.MaxReconsumeTimes = &limit
	}
	return r, h.err
}

// SendResponse is the header of the results that mean "stored": [Success],
// [FlushDiskTimeout], [SlaveNotAvailable] and [FlushSlaveTimeout].
type SendResponse struct {
	OffsetIDs     string // one per message, joined by commas
	QueueID       int
	Offset        int64 // of the first message
	TransactionID string
	RecallHandle  string
	Region        string
	TraceOn       bool // true unless the broker says otherwise, as in Java
}

// Fields encodes r.
func (r SendResponse) Fields() remoting.Fields {
	fs := make(remoting.Fields, 0, 7)
	fs.Add("msgId", r.OffsetIDs)
	fs.Add("queueId", decimal(r.QueueID))
	fs.Add("queueOffset", decimal(r.Offset))
	fs.Add("transactionId", r.TransactionID)
	fs.Add("recallHandle", r.RecallHandle)
	fs.Add(PropRegion, r.Region)
	fs.Add(PropTraceOn, strconv.FormatBool(r.TraceOn))
	return fs
}

// ParseSendResponse decodes a [SendResponse].
func ParseSendResponse(fs remoting.Fields) (SendResponse, error) {
	h := headerReader{fields: fs}
	h.require("msgId", "queueId", "queueOffset")
	r := SendResponse{
		OffsetIDs:     h.string("msgId"),
		QueueID:       h.int("queueId"),
		Offset:        h.int64("queueOffset"),
		TransactionID: h.string("transactionId"),
		RecallHandle:  h.string("recallHandle"),
		Region:        h.string(PropRegion),
		TraceOn:       h.string(PropTraceOn) != "false",
	}
	return r, h.err
}
