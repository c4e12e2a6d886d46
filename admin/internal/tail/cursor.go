package tail

import (
	"context"
	"fmt"
	"slices"

	"github.com/liftoff/liftoff/admin/internal/session"
	"github.com/liftoff/liftoff/internal/protocol"
)

// cursor is a position in one queue. One goroutine at a time uses it.
type cursor struct {
	*Tail

	source *source
	id     int
	// placed is false until next and end are known.
	placed bool
	// next is the offset to pull from, and end where the backlog ends.
	next, end int64
	// pulled holds the messages before next that are still to be shown.
	pulled []protocol.Record
}

func (c *cursor) queue() session.Queue {
	return session.Queue{Session: c.session, Server: *c.source.server.Load(), Topic: c.session.OnWire(c.config.Topic), ID: c.id}
}

// place finds the part of the queue that is its backlog, and goes to its start.
func (c *cursor) place(ctx context.Context, from int64) error {
	queue := c.queue()
	span, err := queue.Span(ctx)
	if err != nil {
		return err
	}
	if span.Start, err = queue.Seek(ctx, span, from); err != nil {
		return err
	}
	if span.End, err = queue.Seek(ctx, span, c.config.Before); err != nil {
		return err
	}
	c.placed, c.next, c.end = true, span.Start, span.End
	return nil
}

// pull reads on from next. With wait, the broker holds it until there is a message.
func (c *cursor) pull(ctx context.Context, wait bool) error {
	page, err := c.queue().Pull(ctx, session.Pull{Offset: c.next, Max: session.PageSize, Tags: c.config.Tags, Wait: wait})
	if err != nil {
		return err
	}
	if page.Moved {
		c.config.Warn(fmt.Sprintf("%s/%d no longer has offset %d; going on from %d.", c.source.name(), c.id, c.next, page.NextOffset))
	}
	c.next = page.NextOffset
	c.pulled = slices.DeleteFunc(page.Records, func(r protocol.Record) bool { return r.StoredAt < c.config.From }) // which may lie ahead
	return nil
}
