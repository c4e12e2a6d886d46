package protocol

import "github.com/liftoff/liftoff/internal/remoting"

// The requests that look a message up. The body of a success is records back to back.
const (
	QueryMessage = 12
	ViewMessage  = 33
)

// MaxQueryResults is the most messages that a broker finds by a key: the newest.
const MaxQueryResults = 64

// QueryRequest is the header of [QueryMessage]. A broker's index holds hashes of
// keys and ids alike, so the asker must check what it gets.
type QueryRequest struct {
	Topic       string
	Key         string
	MaxMessages int
	From, Until int64 // times of storing, both included
}

// Fields encodes r.
func (r QueryRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("topic", r.Topic)
	fs.Add("key", r.Key)
	fs.Add("maxNum", decimal(r.MaxMessages))
	fs.Add("beginTimestamp", decimal(r.From))
	fs.Add("endTimestamp", decimal(r.Until))
	return fs
}

// ParseQueryRequest decodes a [QueryRequest].
func ParseQueryRequest(fs remoting.Fields) (QueryRequest, error) {
	const maxByID = 32
	h := headerReader{fields: fs}
	h.require("topic", "key", "maxNum", "beginTimestamp", "endTimestamp")
	r := QueryRequest{
		Topic:       h.string("topic"),
		Key:         h.string("key"),
		MaxMessages: h.int("maxNum"),
		From:        h.int64("beginTimestamp"),
		Until:       h.int64("endTimestamp"),
	}
	if h.bool("_UNIQUE_KEY_QUERY") {
		r.MaxMessages = maxByID
	}
	return r, h.err
}

// QueryResponse is the header of the answer to [QueryMessage]. It says how far
// the index has got.
type QueryResponse struct {
	IndexedAt       int64
	CommitLogOffset int64
}

// Fields encodes r.
func (r QueryResponse) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("indexLastUpdateTimestamp", decimal(r.IndexedAt))
	fs.Add("indexLastUpdatePhyoffset", decimal(r.CommitLogOffset))
	return fs
}

// ViewRequest is the header of [ViewMessage].
type ViewRequest struct {
	Topic           string // only for 5.x to check rights
	CommitLogOffset int64
}

// Fields encodes r.
func (r ViewRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("topic", r.Topic)
	fs.Add("offset", decimal(r.CommitLogOffset))
	return fs
}

// ParseViewRequest decodes a [ViewRequest].
func ParseViewRequest(fs remoting.Fields) (ViewRequest, error) {
	h := headerReader{fields: fs}
	h.require("offset")
	r := ViewRequest{Topic: h.string("topic"), CommitLogOffset: h.int64("offset")}
	return r, h.err
}
