package inspect

import (
	"context"
	"fmt"
	"slices"
)

// Backlog shows the messages that were stored when the tail was opened, merged by
// their time of storing, until show returns an error. It reads the brokers that
// answer to the end, and then returns an [ErrUnreadable] if some did not.
func (t *Tail) Backlog(ctx context.Context, show func(*Message) error) error {
	var open []*cursor // by the time of their first message
	enqueue := func(c *cursor) {
		if c.fill(ctx) {
			i, _ := slices.BinarySearchFunc(open, c, func(a, b *cursor) int { return a.pulled[0].StoredAt.Compare(b.pulled[0].StoredAt) })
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
		if err := show(c.pulled[0]); err != nil {
			return err
		}
		c.pulled, open = c.pulled[1:], slices.Delete(open, 0, 1)
		enqueue(c)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return t.failures()
}

// Progress returns how much of the backlog has been pulled, from 0 to 1. It may be
// called from any goroutine.
func (t *Tail) Progress() float64 {
	return min(float64(t.scanned.Load())/float64(max(t.total.Load(), 1)), 1)
}

// fill reports whether the cursor has, or could pull, another message of the backlog.
func (c *cursor) fill(ctx context.Context) bool {
	for len(c.pulled) == 0 && c.next < c.end && c.source.err == nil {
		from := c.next
		if c.source.err = c.pull(ctx, false); c.source.err == nil && c.next == from {
			c.source.err = fmt.Errorf("queue %d gives nothing at offset %d, though it ends at %d", c.queue, from, c.end)
		}
		c.scanned.Add(c.next - from)
	}
	return len(c.pulled) > 0 && c.pulled[0].Offset < c.end
}

func (t *Tail) failures() error {
	var all error
	for _, s := range t.sources {
		switch {
		case s.err == nil:
		case all == nil:
			all = s.failure(s.err)
		default:
			all = fmt.Errorf("%w; %w", all, s.failure(s.err))
		}
	}
	return all
}
