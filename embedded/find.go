package embedded

import (
	"iter"
	"slices"

	"github.com/liftoff/liftoff/broker"
)

// Find yields the messages that q selects, from all brokers: queued ones newest
// first, and others with the soonest DueAt first. See [broker.Server.Find].
func (c *Cluster) Find(q broker.Query) iter.Seq[broker.Message] {
	order := func(a, b *source) int { return byDueAt(a.head, b.head) }
	if q.State == broker.Queued {
		order = func(a, b *source) int { return byStoredAt(b.head, a.head) }
	}
	return func(yield func(broker.Message) bool) {
		var sources []*source
		for _, b := range c.Brokers() {
			next, stop := iter.Pull(b.Find(q))
			defer stop()
			if head, ok := next(); ok {
				sources = append(sources, &source{head, next})
			}
		}
		for len(sources) > 0 {
			first := slices.MinFunc(sources, order)
			if !yield(first.head) {
				return
			}
			var ok bool
			if first.head, ok = first.next(); !ok {
				sources = slices.DeleteFunc(sources, func(s *source) bool { return s == first })
			}
		}
	}
}

// source is what one broker has yet to give.
type source struct {
	head broker.Message
	next func() (broker.Message, bool)
}

// Purge drops the messages of every broker. See [broker.Server.Purge].
func (c *Cluster) Purge() {
	for _, b := range c.Brokers() {
		b.Purge()
	}
}
