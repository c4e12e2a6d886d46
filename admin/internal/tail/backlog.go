package tail

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/liftoff/liftoff/route"
)

// Backlog shows the messages that were stored when the tail was opened, merged by
// their time of storing. A broker that fails is left to [Tail.Failures].
func (t *Tail) Backlog(ctx context.Context) error {
	var open []*cursor // by the time of their first message
	enqueue := func(c *cursor) {
		if c.fill(ctx) {
			i, _ := slices.BinarySearchFunc(open, c, func(a, b *cursor) int { return cmp.Compare(a.pulled[0].StoredAt, b.pulled[0].StoredAt) })
			open = slices.Insert(open, i, c)
		}
	}
	for _, s := range t.sources {
		for _, c := range s.cursors {
			enqueue(c)
		}
	}
	for len(open) > 0 && ctx.Err() == nil {
		c := open[0]
		if err := t.config.Show(c.source.name(), c.pulled[0]); err != nil {
			return err
		}
		c.pulled, open = c.pulled[1:], slices.Delete(open, 0, 1)
		enqueue(c)
	}
	return ctx.Err()
}

// fill reports whether the cursor has, or could pull, another message of the backlog.
func (c *cursor) fill(ctx context.Context) bool {
	for len(c.pulled) == 0 && c.next < c.end && c.source.err == nil {
		from := c.next
		if c.source.err = c.pull(ctx, false); c.source.err == nil && c.next == from {
			c.source.err = fmt.Errorf("queue %d gives nothing at offset %d, though it ends at %d", c.id, from, c.end)
		}
		c.scanned += min(c.next, c.end) - from
		c.config.Progress(c.scanned, c.total)
	}
	return len(c.pulled) > 0 && c.pulled[0].QueueOffset < c.end
}

// Failures yields each broker whose backlog was not read in full, and why.
func (t *Tail) Failures(yield func(route.Server, error) bool) {
	for _, s := range t.sources {
		if s.err != nil && !yield(*s.server.Load(), s.err) {
			return
		}
	}
}
