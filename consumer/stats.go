package consumer

import (
	"cmp"
	"slices"

	"github.com/liftoff/liftoff/route"
)

// Stats is a snapshot of a consumer. Its counts are of messages, since [New].
type Stats struct {
	// Handled and Failed count attempts by their outcome. One that was cancelled by
	// a stop is neither.
	Handled, Failed int64
	// DeadLettered were sent to the dead-letter topic.
	DeadLettered int64

	// BufferedMessages and BufferedBytes are the use of [WithBuffer].
	BufferedMessages, BufferedBytes int
	// Queues are those that the consumer is reading, its share of the retry topic
	// included, by topic, broker and id.
	Queues []QueueStats
}

// QueueStats says how far a queue has been read.
type QueueStats struct {
	_ [0]func() // not comparable, so that it can grow

	Queue route.Queue
	// Offset is that of the first message which is not done.
	Offset int64
	// Lag is how many messages the queue holds from Offset on, whether or not the
	// filter takes them. While the broker answers it is at most a few seconds old, even
	// if the consumer is paused.
	Lag int64
}

// Stats returns a snapshot. It does not wait for the network, and also works in
// handlers and hooks, and while the consumer is not running.
func (c *Consumer) Stats() Stats {
	stats := Stats{Handled: c.counts.Handled.Load(), Failed: c.counts.Failed.Load(), DeadLettered: c.counts.DeadLettered.Load()}
	c.mu.Lock()
	s := c.session
	c.mu.Unlock()
	if s == nil {
		return stats
	}
	for _, status := range s.readers.Statuses() {
		stats.BufferedMessages += status.Held.Messages
		stats.BufferedBytes += status.Held.Bytes
		stats.Queues = append(stats.Queues, QueueStats{Queue: status.Queue, Offset: status.Offset, Lag: status.End - status.Offset})
	}
	slices.SortFunc(stats.Queues, func(a, b QueueStats) int {
		return cmp.Or(cmp.Compare(a.Queue.Topic, b.Queue.Topic), cmp.Compare(a.Queue.Broker, b.Queue.Broker), cmp.Compare(a.Queue.ID, b.Queue.ID))
	})
	return stats
}
