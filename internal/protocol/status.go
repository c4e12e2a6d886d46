package protocol

import "github.com/liftoff/liftoff/internal/remoting"

// The requests for the state of a broker and of its topics.
const (
	GetBrokerStatus = 28  // answered with a [BrokerStatus]
	GetTopicStatus  = 202 // answered with a [QueueTable] of [QueueStatus]
	GetTopicConfig  = 351 // 5.x; answered with a [TopicConfig]
)

// TopicRequest is the header of [GetTopicStatus], [GetTopicConfig],
// [GetTopicGroups], and of the requests to delete a topic.
type TopicRequest struct {
	Topic string
}

// Fields encodes r.
func (r TopicRequest) Fields() remoting.Fields {
	return remoting.Fields{{Key: "topic", Value: r.Topic}}
}

// ParseTopicRequest decodes a [TopicRequest].
func ParseTopicRequest(fs remoting.Fields) (TopicRequest, error) {
	h := headerReader{fields: fs}
	h.require("topic")
	return TopicRequest{Topic: h.string("topic")}, h.err
}

// QueueStatus says what a queue holds.
type QueueStatus struct {
	LastStoredAt int64 `json:"lastUpdateTimestamp"` // not above 0 if it holds nothing
	MaxOffset    int64 `json:"maxOffset"`
	MinOffset    int64 `json:"minOffset"`
}

// BrokerStatus is a broker's figures by name.
type BrokerStatus struct {
	Table map[string]string `json:"table"`
}

// Encode returns s as JSON.
func (s BrokerStatus) Encode() []byte { return encodeJSON(s) }

// Encode returns t as the answer to [GetTopicConfig].
func (t TopicConfig) Encode() []byte { return encodeJSON(t) }

// ParseTopicConfigBody decodes the answer to [GetTopicConfig].
func ParseTopicConfigBody(body []byte) (TopicConfig, error) {
	return parseJSON[TopicConfig]("topic", QuoteKeys(body))
}

// ParseTopics decodes the answer to [GetAllTopicConfigs].
func ParseTopics(body []byte) (Registration, error) {
	return parseJSON[Registration]("list of topics", QuoteKeys(body))
}

// ParseClusterInfo decodes a [ClusterInfo] in either [Dialect].
func ParseClusterInfo(body []byte) (ClusterInfo, error) {
	return parseJSON[ClusterInfo]("list of brokers", QuoteKeys(body))
}
