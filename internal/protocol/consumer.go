package protocol

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// DefaultMaxReconsumeTimes is how often a message is retried before it is
// dead-lettered, unless the consumer says otherwise.
const DefaultMaxReconsumeTimes = 16

// GroupRequest is the header of [GetConsumerList] and
// [NotifyConsumerIDsChanged].
type GroupRequest struct {
	Group string
}

// Fields encodes r.
func (r GroupRequest) Fields() remoting.Fields {
	return remoting.Fields{{Key: "consumerGroup", Value: r.Group}}
}

// ParseGroupRequest decodes a [GroupRequest].
func ParseGroupRequest(fs remoting.Fields) (GroupRequest, error) {
	h := headerReader{fields: fs}
	h.require("consumerGroup")
	return GroupRequest{Group: h.string("consumerGroup")}, h.err
}

// ConsumerList is the body of the answer to [GetConsumerList].
type ConsumerList struct {
	ClientIDs []string `json:"consumerIdList"`
}

// Encode returns l as JSON.
func (l ConsumerList) Encode() []byte {
	body, _ := json.Marshal(l) // strings cannot fail
	return body
}

// ConsumerOffsetRequest is the header of [QueryConsumerOffset] and
// [UpdateConsumerOffset].
type ConsumerOffsetRequest struct {
	Group   string
	Topic   string
	Broker  string
	QueueID int
	Offset  int64 // of an update: the next to be read
	// OnlySaved, in a query to 5.x, refuses 0 in place of a missing offset.
	OnlySaved bool
}

// QueryFields encodes r for [QueryConsumerOffset].
func (r ConsumerOffsetRequest) QueryFields() remoting.Fields {
	fs := QueueOffsetRequest{Topic: r.Topic, Broker: r.Broker, QueueID: r.QueueID}.Fields()
	fs.Add("consumerGroup", r.Group)
	if r.OnlySaved {
		fs.Add("setZeroIfNotFound", "false")
	}
	return fs
}

// UpdateFields encodes r for [UpdateConsumerOffset].
func (r ConsumerOffsetRequest) UpdateFields() remoting.Fields {
	fs := r.QueryFields()
	fs.Add("commitOffset", decimal(r.Offset))
	return fs
}

// ParseConsumerOffsetRequest decodes the header of either request.
func ParseConsumerOffsetRequest(f *remoting.Frame) (ConsumerOffsetRequest, error) {
	h := headerReader{fields: f.Fields}
	h.require("consumerGroup", "topic", "queueId")
	if f.Code == UpdateConsumerOffset {
		h.require("commitOffset")
	}
	r := ConsumerOffsetRequest{
		Group:     h.string("consumerGroup"),
		Topic:     h.string("topic"),
		Broker:    h.string("bname"),
		QueueID:   h.int("queueId"),
		Offset:    h.int64("commitOffset"),
		OnlySaved: h.string("setZeroIfNotFound") == "false",
	}
	return r, h.err
}

// SearchOffsetRequest is the header of [SearchOffset].
type SearchOffsetRequest struct {
	QueueOffsetRequest

	At int64
	// Upper, on 5.x, asks for the last message stored by then, in place of the
	// first stored from then on.
	Upper bool
}

// Fields encodes r.
func (r SearchOffsetRequest) Fields() remoting.Fields {
	fs := r.QueueOffsetRequest.Fields()
	fs.Add("timestamp", decimal(r.At))
	if r.Upper {
		fs.Add("boundaryType", "UPPER")
	}
	return fs
}

// ParseSearchOffsetRequest decodes a [SearchOffsetRequest].
func ParseSearchOffsetRequest(fs remoting.Fields) (SearchOffsetRequest, error) {
	queue, err := ParseQueueOffsetRequest(fs)
	h := headerReader{fields: fs, err: err}
	h.require("timestamp")
	r := SearchOffsetRequest{
		QueueOffsetRequest: queue,
		At:                 h.int64("timestamp"),
		Upper:              strings.EqualFold(h.string("boundaryType"), "UPPER"),
	}
	return r, h.err
}

// SendBackRequest is the header of [SendMessageBack], with which a consumer
// asks to get a message again later.
type SendBackRequest struct {
	Group             string
	CommitLogOffset   int64
	DelayLevel        int // 0: the broker chooses; negative: dead-letter it
	MaxReconsumeTimes int
}

// Fields encodes r.
func (r SendBackRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("group", r.Group)
	fs.Add("offset", decimal(r.CommitLogOffset))
	fs.Add("delayLevel", decimal(r.DelayLevel))
	fs.Add("maxReconsumeTimes", decimal(r.MaxReconsumeTimes))
	return fs
}

// ParseSendBackRequest decodes a [SendBackRequest].
func ParseSendBackRequest(fs remoting.Fields) (SendBackRequest, error) {
	h := headerReader{fields: fs}
	h.require("group", "offset", "delayLevel")
	r := SendBackRequest{
		Group:             h.string("group"),
		CommitLogOffset:   h.int64("offset"),
		DelayLevel:        h.int("delayLevel"),
		MaxReconsumeTimes: DefaultMaxReconsumeTimes,
	}
	if h.string("maxReconsumeTimes") != "" {
		r.MaxReconsumeTimes = h.int("maxReconsumeTimes")
	}
	return r, h.err
}

// MessageQueue names a queue in a JSON body.
type MessageQueue struct {
	Topic   string `json:"topic"`
	Broker  string `json:"brokerName"`
	QueueID int    `json:"queueId"`
}

// LockRequest is the body of [LockQueues] and [UnlockQueues].
type LockRequest struct {
	Group    string         `json:"consumerGroup"`
	ClientID string         `json:"clientId"`
	Queues   []MessageQueue `json:"mqSet"`
}

// Encode returns r as JSON.
func (r LockRequest) Encode() []byte {
	body, _ := json.Marshal(r) // strings and numbers cannot fail
	return body
}

// ParseLockRequest decodes a [LockRequest].
func ParseLockRequest(body []byte) (LockRequest, error) {
	var r LockRequest
	if err := unmarshalRequest(body, &r); err != nil {
		return LockRequest{}, fmt.Errorf("%w lock request: %w", ErrMalformed, err)
	}
	return r, nil
}

// LockResponse is the body of the answer to [LockQueues].
type LockResponse struct {
	Granted []MessageQueue `json:"lockOKMQSet"`
}

// Encode returns r as JSON.
func (r LockResponse) Encode() []byte {
	body, _ := json.Marshal(LockResponse{orEmpty(r.Granted)}) // strings and numbers cannot fail
	return body
}

// ParseClientConfig returns the subscription in the body of [CheckClientConfig].
func ParseClientConfig(body []byte) (Subscription, error) {
	var config struct {
		Subscription Subscription `json:"subscriptionData"`
	}
	if err := unmarshalRequest(body, &config); err != nil {
		return Subscription{}, fmt.Errorf("%w client config: %w", ErrMalformed, err)
	}
	return config.Subscription, nil
}
