package peer

import (
	"slices"
	"sync"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

// A Message is what a producer sends.
type Message struct {
	Topic string   `json:"topic"`
	Body  []byte   `json:"body"`
	Tag   string   `json:"tag,omitempty"`
	Keys  []string `json:"keys,omitempty"`
	Flag  int32    `json:"flag"`
	// Properties of a received message include those that clients and brokers added.
	Properties map[string]string `json:"properties,omitempty"`

	// The fields below are only for sending.

	// ShardingKey picks the queue by the client's own hash selector. Batches and transactions
	// must not have one.
	ShardingKey string `json:"shardingKey,omitempty"`
	// DelayLevel is one of the broker's delay levels, from 1.
	DelayLevel int `json:"delayLevel,omitempty"`
	// DeliverAt is a time of delivery, which only 5.x brokers honour.
	DeliverAt time.Time `json:"deliverAt,omitzero"`
}

// Sent is a broker's acknowledgement of one message.
type Sent struct {
	// ID is the client's id of the message. The Go client gives none to those of a batch.
	ID       string      `json:"id"`
	OffsetID string      `json:"offsetId"`
	Queue    admin.Queue `json:"queue"`
	Offset   int64       `json:"offset"`
}

// Received is a message as a consumer sees it, with its body decompressed if the client can.
type Received struct {
	Message
	// ID is the producer's id of the message or, if it gave none, the offset id.
	ID       string      `json:"id"`
	OffsetID string      `json:"offsetId"`
	Queue    admin.Queue `json:"queue"`
	Offset   int64       `json:"offset"`
	SysFlag  int32       `json:"sysFlag"`
	// Redeliveries counts the failed deliveries before this one.
	Redeliveries int       `json:"redeliveries"`
	BornAt       time.Time `json:"bornAt"`
	StoredAt     time.Time `json:"storedAt"`
	ReceivedAt   time.Time `json:"receivedAt"`
}

// An inbox collects messages from any goroutine.
type inbox struct {
	mu       sync.Mutex // guards messages
	messages []Received
}

func (b *inbox) add(m Received) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append(b.messages, m)
}

func (b *inbox) all() []Received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.messages)
}
