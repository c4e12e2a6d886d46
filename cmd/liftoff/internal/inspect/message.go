package inspect

import (
	"cmp"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

// maxBody bounds what a compressed body may grow to.
const maxBody = 64 << 20

// Message is a stored message.
type Message struct {
	Broker           string
	Queue            int
	Offset           int64
	BornAt, StoredAt time.Time
	// ID is the producer's or, if it gave none, the broker's.
	ID          string
	Tag         string
	Keys        []string
	ShardingKey string
	Flag        int32
	// Properties are the application's, and System those of RocketMQ that have no
	// field here.
	Properties, System map[string]string

	body    []byte // as stored
	sysFlag int32
}

// Body returns the body as its producer wrote it.
func (m *Message) Body() ([]byte, error) { return protocol.Decompress(m.sysFlag, m.body, maxBody) }

func newMessage(broker string, r protocol.Record) *Message {
	m := &Message{
		Broker: broker, Queue: r.QueueID, Offset: r.QueueOffset, Flag: r.Flag,
		BornAt: time.UnixMilli(r.BornAt), StoredAt: time.UnixMilli(r.StoredAt),
		Properties: protocol.ParseProperties(r.Properties), System: make(map[string]string),
		body: r.Body, sysFlag: r.SysFlag,
	}
	take := func(name string) string {
		defer delete(m.Properties, name)
		return m.Properties[name]
	}
	m.ID = cmp.Or(take(protocol.PropID), string(protocol.AppendOffsetID(nil, r.StoreHost, r.CommitLogOffset)))
	m.Tag, m.ShardingKey = take(protocol.PropTags), take(protocol.PropShardingKey)
	m.Keys = protocol.SplitKeys(take(protocol.PropKeys))
	for name := range m.Properties {
		if isSystemProperty(name) {
			m.System[name] = take(name)
		}
	}
	return m
}

// isSystemProperty also covers names that a user may set, but that would make a
// broker treat a copy of the message specially.
func isSystemProperty(name string) bool {
	switch name {
	case protocol.PropCheckImmunity, protocol.PropCheckTimes, protocol.PropMultiDispatch, protocol.PropTransactionID, "INNER_NUM", "INNER_BASE":
		return true
	default:
		return protocol.IsReservedProperty(name)
	}
}
