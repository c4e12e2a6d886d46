package peer

import (
	"context"
	"time"
)

// An Inspector does what RocketMQ's own tools do, with their code. The Java clients are Inspectors.
type Inspector interface {
	// Query returns up to 64 messages per broker that the index of topic has under key, or fails
	// if there is none.
	Query(ctx context.Context, target Target, topic, key string) ([]Received, error)
	// DecodeTrace returns the records in the body of a trace message.
	DecodeTrace(ctx context.Context, body []byte) ([]Trace, error)
}

// A Trace is one record of a trace message. Which fields it has depends on its Type.
type Trace struct {
	// Type is Pub, EndTransaction or Recall.
	Type        string    `json:"type"`
	At          time.Time `json:"at"`
	Region      string    `json:"region"`
	Group       string    `json:"group"`
	Success     bool      `json:"success"`
	Topic       string    `json:"topic"`
	ID          string    `json:"id"`
	OffsetID    string    `json:"offsetId"`
	Tag         string    `json:"tag"`
	Keys        string    `json:"keys"`
	BrokerAddr  string    `json:"brokerAddr"`
	BodySize    int       `json:"bodySize"`
	MessageType string    `json:"messageType"`
	Decision    string    `json:"decision"`
	FromCheck   bool      `json:"fromCheck"`
}

func (c *javaClient) Query(ctx context.Context, target Target, topic, key string) ([]Received, error) {
	return c.read(ctx, javaRequest{Operation: "QUERY", Target: target, Topic: topic, Key: key})
}

func (c *javaClient) DecodeTrace(ctx context.Context, body []byte) ([]Trace, error) {
	result, err := c.do(ctx, javaRequest{Operation: "DECODE_TRACE", Messages: []Message{{Body: body}}})
	return result.Traces, err
}
