package admin

import (
	"cmp"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/route"
)

// Message is a stored message. The caller may keep and change it.
type Message struct {
	// Topic is the one that the message was sent to, also when it is read from a retry
	// or dead-letter topic.
	Topic string
	// Body is as its producer wrote it. If it does not decompress within 64 MiB, it
	// is nil and BodyErr says why.
	Body    []byte
	BodyErr error

	Tag  string
	Keys []string
	// ShardingKey is stored only with the messages of a FIFO topic.
	ShardingKey string
	Flag        int32
	// Properties are the application's, and SystemProperties those of RocketMQ that
	// have no field here, such as the ORIGIN_MESSAGE_ID of a dead letter.
	Properties, SystemProperties map[string]string

	// ID is the producer's or, if it gave none, the broker's id of this copy.
	ID string
	// Queue and Offset say where this copy is.
	Queue  route.Queue
	Offset int64
	// BornAt is on the producer's clock, and StoredAt on the broker's.
	BornAt, StoredAt time.Time
}

func (c *Client) message(broker string, r protocol.Record) *Message {
	topic, labels := c.session.Plain(r.Topic), protocol.ParseLabels(r.Properties)
	system := protocol.ParseProperties(r.Properties)
	m := &Message{
		Topic: c.session.Plain(sentTo(r)), Tag: labels.Tag, Keys: labels.Keys, ShardingKey: system[protocol.PropShardingKey], Flag: r.Flag,
		Properties: labels.Properties, SystemProperties: system,
		ID: cmp.Or(labels.ID, r.OffsetID()), Queue: route.Queue{Topic: topic, Broker: broker, ID: r.QueueID}, Offset: r.QueueOffset,
		BornAt: time.UnixMilli(r.BornAt), StoredAt: time.UnixMilli(r.StoredAt),
	}
	m.Body, m.BodyErr = r.PlainBody()
	for _, name := range []string{protocol.PropID, protocol.PropTags, protocol.PropKeys, protocol.PropShardingKey} {
		delete(m.Properties, name)
		delete(system, name)
	}
	for name := range m.Properties {
		if protocol.SteersBroker(name) {
			delete(m.Properties, name)
		} else {
			delete(system, name)
		}
	}
	return m
}

// sentTo returns the topic, as it is on the wire, that a record's first copy is in.
func sentTo(r protocol.Record) string {
	if !strings.HasPrefix(r.Topic, protocol.RetryPrefix) && !strings.HasPrefix(r.Topic, protocol.DeadLetterPrefix) {
		return r.Topic
	}
	return cmp.Or(protocol.FindProperty(r.Properties, protocol.PropRetryTopic), r.Topic)
}
