package embedded

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/liftoff/liftoff/broker"
)

// pollInterval is how often WaitMessages counts. Counting is cheap, and costs
// a send nothing, which a signal for each would.
const pollInterval = time.Millisecond

// Messages returns what consumers of the topic could read, from all brokers and
// in the order stored: decompressed, and without half messages or those not yet
// due. It includes the messages of brokers that are down.
func (c *Cluster) Messages(topic string) []broker.Message {
	var messages []broker.Message
	for _, b := range c.Brokers() {
		messages = append(messages, b.Messages(topic)...)
	}
	slices.SortStableFunc(messages, func(a, b broker.Message) int { return a.StoredAt.Compare(b.StoredAt) })
	return messages
}

// MessageCount returns the length of [Cluster.Messages] without copying any.
func (c *Cluster) MessageCount(topic string) int {
	count := 0
	for _, b := range c.Brokers() {
		count += b.MessageCount(topic)
	}
	return count
}

// WaitMessages waits until the topic has at least n messages, and returns all
// that it has. If ctx ends first, it returns them with an error that says how
// many came and wraps the context's.
func (c *Cluster) WaitMessages(ctx context.Context, topic string, n int) ([]broker.Message, error) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for c.MessageCount(topic) < n && ctx.Err() == nil {
		select {
		case <-poll.C:
		case <-ctx.Done():
		}
	}
	messages := c.Messages(topic)
	if err := ctx.Err(); err != nil && len(messages) < n {
		return messages, fmt.Errorf("embedded: %d of %d messages came to topic %q: %w", len(messages), n, topic, err)
	}
	return messages, nil
}
