package admin

import (
	"cmp"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/route"
)

// Message is a stored message. The caller may keep and change it.
type Message struct {
	Topic string
	// Body is as its producer wrote it. If it does not decompress within 64 MiB, it
	// is nil and BodyErr says why.
	Body    []byte
	BodyErr error

	Tag         string
	Keys        []string
	ShardingKey string
	Flag        int32
	// Properties are the application's, and SystemProperties those of RocketMQ that
	// have no field here, such as the RETRY_TOPIC of a dead letter.
	Properties, SystemProperties map[string]string

	// ID is the producer's or, if it gave none, the broker's.
	ID     string
	Queue  route.Queue
	Offset int64
	// BornAt is on the producer's clock, and StoredAt on the broker's.
	BornAt, StoredAt time.Time
}

func (c *Client) message(broker string, r protocol.Record) *Message {
	topic, labels := c.session.Plain(r.Topic), protocol.ParseLabels(r.Properties)
	system := protocol.ParseProperties(r.Properties)
	m := &Message{
		Topic: topic, Tag: labels.Tag, Keys: labels.Keys, ShardingKey: system[protocol.PropShardingKey], Flag: r.Flag,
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
