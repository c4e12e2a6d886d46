package protocol

import "github.com/liftoff/liftoff/internal/remoting"

// ReplyMessageType is the [PropMessageType] of a reply.
const ReplyMessageType = "reply"

// PushReplyRequest is the header of [PushReply], with which a broker hands a
// reply to the requester. The body is the reply's, compressed as SysFlag says.
type PushReplyRequest struct {
	SendRequest // as the replier sent it

	BornHost  string // ip:port
	StoreHost string
	StoredAt  int64
}

// Fields encodes r.
func (r PushReplyRequest) Fields() remoting.Fields {
	fs := r.LongFields()
	fs.Add("bornHost", r.BornHost)
	fs.Add("storeHost", r.StoreHost)
	fs.Add("storeTimestamp", decimal(r.StoredAt))
	return fs
}

// ParsePushReplyRequest decodes a [PushReplyRequest].
func ParsePushReplyRequest(fs remoting.Fields) (PushReplyRequest, error) {
	send, err := parseSend(fs, longSendKeys())
	h := headerReader{fields: fs, err: err}
	r := PushReplyRequest{
		SendRequest: send,
		BornHost:    h.string("bornHost"),
		StoreHost:   h.string("storeHost"),
		StoredAt:    h.int64("storeTimestamp"),
	}
	return r, h.err
}
