package embedded

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/liftoff/liftoff/broker"
)

// pollInterval is how often a wait counts. Counting is cheap, and costs
// a send nothing, which a signal for each would.
const pollInterval = time.Millisecond

// Messages returns what consumers of the topic could read, from all brokers and
// in the order stored: decompressed, and without half messages or those not yet
// due. It includes the messages of brokers that are down.
func (c *Cluster) Messages(topic string) []broker.Message {
	return c.gather((*broker.Server).Messages, topic, byStoredAt)
}

// DelayedMessages returns the messages that wait for a delay level or a timer
// before they enter the topic, from all brokers and with the soonest DueAt first.
// A consumer's retries wait to enter "%RETRY%" and the name of its group.
func (c *Cluster) DelayedMessages(topic string) []broker.Message {
	return c.gather((*broker.Server).DelayedMessages, topic, byDueAt)
}

// HalfMessages returns the messages of the topic's open transactions, from all
// brokers and with the soonest check first. See [broker.Server.HalfMessages].
func (c *Cluster) HalfMessages(topic string) []broker.Message {
	return c.gather((*broker.Server).HalfMessages, topic, byDueAt)
}

func (c *Cluster) gather(list func(*broker.Server, string) []broker.Message, topic string, order func(a, b broker.Message) int) []broker.Message {
	var messages []broker.Message
	for _, b := range c.Brokers() {
		messages = append(messages, list(b, topic)...)
	}
	slices.SortStableFunc(messages, order)
	return messages
}

func byStoredAt(a, b broker.Message) int { return a.StoredAt.Compare(b.StoredAt) }

func byDueAt(a, b broker.Message) int { return a.DueAt.Compare(b.DueAt) }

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
	await(ctx, func() bool { return c.MessageCount(topic) >= n })
	messages := c.Messages(topic)
	if err := ctx.Err(); err != nil && len(messages) < n {
		return messages, fmt.Errorf("embedded: %d of %d messages came to topic %q: %w", len(messages), n, topic, err)
	}
	return messages, nil
}

// await reports whether done came true before ctx ended.
func await(ctx context.Context, done func() bool) bool {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for !done() {
		select {
		case <-poll.C:
		case <-ctx.Done():
			return done()
		}
	}
	return true
}
