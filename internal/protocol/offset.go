package protocol

import "github.com/liftoff/liftoff/internal/remoting"

// QueueOffsetRequest is the header of [GetMaxOffset] and [GetMinOffset].
type QueueOffsetRequest struct {
	Topic   string
	Broker  string
	QueueID int
}

// Fields encodes r.
func (r QueueOffsetRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("topic", r.Topic)
	fs.Add("bname", r.Broker)
	fs.Add("queueId", decimal(r.QueueID))
	return fs
}

// ParseQueueOffsetRequest decodes a [QueueOffsetRequest].
func ParseQueueOffsetRequest(fs remoting.Fields) (QueueOffsetRequest, error) {
	h := headerReader{fields: fs}
	h.require("topic", "queueId")
	r := QueueOffsetRequest{Topic: h.string("topic"), Broker: h.string("bname"), QueueID: h.int("queueId")}
	return r, h.err
}

// QueueOffsetResponse is the header of the answer to every request for an offset.
type QueueOffsetResponse struct {
	Offset int64
}

// Fields encodes r.
func (r QueueOffsetResponse) Fields() remoting.Fields {
	return remoting.Fields{{Key: "offset", Value: decimal(r.Offset)}}
}

// ParseQueueOffsetResponse decodes a [QueueOffsetResponse].
func ParseQueueOffsetResponse(fs remoting.Fields) (QueueOffsetResponse, error) {
	h := headerReader{fields: fs}
	h.require("offset")
	r := QueueOffsetResponse{Offset: h.int64("offset")}
	return r, h.err
}
