package protocol

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// RecallRequest is the header of [RecallMessage], which withdraws a timer
// message before it is due.
type RecallRequest struct {
	Group  string
	Topic  string
	Broker string
	Handle string
}

// Fields encodes r.
func (r RecallRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("producerGroup", r.Group)
	fs.Add("topic", r.Topic)
	fs.Add("bname", r.Broker)
	fs.Add("recallHandle", r.Handle)
	return fs
}

// ParseRecallRequest decodes a [RecallRequest].
func ParseRecallRequest(fs remoting.Fields) (RecallRequest, error) {
	h := headerReader{fields: fs}
	h.require("topic", "recallHandle")
	r := RecallRequest{
		Group:  h.string("producerGroup"),
		Topic:  h.string("topic"),
		Broker: h.string("bname"),
		Handle: h.string("recallHandle"),
	}
	return r, h.err
}

// RecallResponse is the header of a successful [RecallMessage].
type RecallResponse struct {
	MessageID string
}

// Fields encodes r.
func (r RecallResponse) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("msgId", r.MessageID)
	return fs
}

// ParseRecallResponse decodes a [RecallResponse].
func ParseRecallResponse(fs remoting.Fields) (RecallResponse, error) {
	h := headerReader{fields: fs}
	h.require("msgId")
	return RecallResponse{MessageID: h.string("msgId")}, h.err
}

// RecallHandle is what a broker needs to find a timer message again.
type RecallHandle struct {
	Topic     string
	Broker    string
	DueAt     int64 // the rounded delivery time, plus one
	MessageID string
}

// String encodes h as it travels.
func (h RecallHandle) String() string {
	text := strings.Join([]string{"v1", h.Topic, h.Broker, decimal(h.DueAt), h.MessageID}, " ")
	return base64.URLEncoding.EncodeToString([]byte(text))
}

// ParseRecallHandle decodes a [RecallHandle], with or without its padding.
func ParseRecallHandle(handle string) (RecallHandle, error) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(handle, "="))
	if err != nil {
		return RecallHandle{}, fmt.Errorf("%w recall handle: %w", ErrMalformed, err)
	}
	parts := strings.SplitN(string(text), " ", 5)
	if len(parts) != 5 || parts[0] != "v1" {
		return RecallHandle{}, fmt.Errorf("%w recall handle: its version is not known", ErrMalformed)
	}
	dueAt, err := strconv.ParseInt(parts[3], 10, 64)
	if err != nil {
		return RecallHandle{}, fmt.Errorf("%w recall handle: %w", ErrMalformed, err)
	}
	return RecallHandle{Topic: parts[1], Broker: parts[2], DueAt: dueAt, MessageID: parts[4]}, nil
}
