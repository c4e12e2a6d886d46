package protocol

import (
	"encoding/json"
	"fmt"

	"github.com/liftoff/liftoff/internal/remoting"
)

// HeartbeatBody is the body of [Heartbeat], which registers the connection
// that carries it for the groups named.
type HeartbeatBody struct {
	ClientID  string         `json:"clientID"`
	Producers []ProducerData `json:"producerDataSet"`
	Consumers []ConsumerData `json:"consumerDataSet"`
}

// ProducerData names a producer group in a heartbeat.
type ProducerData struct {
	Group string `json:"groupName"`
}

// ConsumerData describes a consumer group in a heartbeat.
type ConsumerData struct {
	Group         string         `json:"groupName"`
	ConsumeType   string         `json:"consumeType"`
	MessageModel  string         `json:"messageModel"`
	ConsumeFrom   string         `json:"consumeFromWhere"`
	Subscriptions []Subscription `json:"subscriptionDataSet"`
}

// Subscription is a consumer group's filter on one topic. The sets of tags and
// tag hashes are left out: official clients disagree on their form, and both
// follow from Expression.
type Subscription struct {
	Topic          string `json:"topic"`
	Expression     string `json:"subString"`
	ExpressionType string `json:"expressionType"` // "" means "TAG"
	Version        int64  `json:"subVersion"`
}

// Encode returns b as JSON.
func (b HeartbeatBody) Encode() []byte {
	b.Producers, b.Consumers = orEmpty(b.Producers), orEmpty(b.Consumers)
	body, _ := json.Marshal(b) // strings and numbers cannot fail
	return body
}

// orEmpty makes a nil slice encode as [], since Java does not expect null.
func orEmpty[S ~[]E, E any](s S) S {
	if s == nil {
		return S{}
	}
	return s
}

// ParseHeartbeatBody decodes a [HeartbeatBody].
func ParseHeartbeatBody(body []byte) (HeartbeatBody, error) {
	var b HeartbeatBody
	if err := unmarshalRequest(body, &b); err != nil {
		return HeartbeatBody{}, fmt.Errorf("%w heartbeat: %w", ErrMalformed, err)
	}
	return b, nil
}

// HeartbeatRequest is the header of [Heartbeat].
type HeartbeatRequest struct {
	Broker string
}

// Fields encodes r.
func (r HeartbeatRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("bname", r.Broker)
	return fs
}

// UnregisterRequest is the header of [UnregisterClient].
type UnregisterRequest struct {
	ClientID      string
	ProducerGroup string
	ConsumerGroup string
	Broker        string
}

// Fields encodes r.
func (r UnregisterRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("clientID", r.ClientID)
	fs.Add("producerGroup", r.ProducerGroup)
	fs.Add("consumerGroup", r.ConsumerGroup)
	fs.Add("bname", r.Broker)
	return fs
}

// ParseUnregisterRequest decodes an [UnregisterRequest].
func ParseUnregisterRequest(fs remoting.Fields) (UnregisterRequest, error) {
	h := headerReader{fields: fs}
	h.require("clientID")
	r := UnregisterRequest{
		ClientID:      h.string("clientID"),
		ProducerGroup: h.string("producerGroup"),
		ConsumerGroup: h.string("consumerGroup"),
		Broker:        h.string("bname"),
	}
	return r, h.err
}
