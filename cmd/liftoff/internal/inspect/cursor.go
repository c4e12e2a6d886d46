package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

const (
	// pullSize is a real broker's own limit for messages in memory.
	pullSize = 32
	// pullHold is how long a broker may hold a pull that finds nothing, and
	// holdSlack how much later a real one may notice.
	pullHold, holdSlack = 10 * time.Second, 5 * time.Second
	// idlePause keeps a broker that answers at once with nothing from being flooded.
	idlePause = 100 * time.Millisecond
)

// cursor is a position in one queue. One goroutine at a time uses it.
type cursor struct {
	*Tail

	source *source
	queue  int
	// placed is false until next and end are known.
	placed bool
	// next is the offset to pull from, and end where the queue ended when placed.
	next, end int64
	// pulled holds the messages before next that are still to be shown.
	pulled []*Message
}

// place finds the queue's bounds, and goes to one of them.
func (c *cursor) place(ctx context.Context, atEnd bool) (err error) {
	if c.end, err = c.bound(ctx, protocol.GetMaxOffset); err != nil {
		return err
	}
	if c.next = c.end; !atEnd {
		c.next, err = c.bound(ctx, protocol.GetMinOffset)
	}
	c.placed = err == nil
	return err
}

func (c *cursor) bound(ctx context.Context, code int) (int64, error) {
	header := protocol.QueueOffsetRequest{Topic: c.client.onWire(c.config.Topic), Broker: c.source.name, QueueID: c.queue}
	response, err := c.client.call(ctx, c.source.endpoint(), &remoting.Frame{Code: code, Fields: header.Fields()}, 0)
	if err != nil {
		return 0, err
	}
	answer, err := protocol.ParseQueueOffsetResponse(response.Fields)
	return answer.Offset, err
}

// pull reads on from next. It carries its own filter and no offset to save, so the
// broker needs no heartbeat and keeps nothing. With wait, the broker holds it
// until there is a message.
func (c *cursor) pull(ctx context.Context, wait bool) error {
	header := protocol.PullRequest{
		Group: c.group(), Topic: c.client.onWire(c.config.Topic), Broker: c.source.name, QueueID: c.queue,
		Offset: c.next, MaxMessages: pullSize,
		SysFlag: protocol.PullFlagSubscription, Expression: "*", ExpressionType: "TAG",
	}
	if len(c.config.Tags) > 0 {
		header.Expression = strings.Join(c.config.Tags, "||")
	}
	var hold time.Duration
	if wait {
		header.SysFlag |= protocol.PullFlagSuspend
		header.SuspendMillis, hold = pullHold.Milliseconds(), pullHold+holdSlack
	}
	response, err := c.client.call(ctx, c.source.endpoint(), &remoting.Frame{Code: protocol.PullMessage, Fields: header.Fields()}, hold)
	if response == nil {
		return err
	}
	switch response.Code {
	case protocol.Success, protocol.PullNotFound, protocol.PullRetryImmediately, protocol.PullOffsetMoved:
		return c.advance(response)
	default:
		return err
	}
}

func (c *cursor) advance(response *remoting.Frame) error {
	answer, err := protocol.ParsePullResponse(response.Fields)
	if err != nil {
		return err
	}
	var pulled []*Message
	for rest := response.Body; len(rest) > 0; {
		var record protocol.Record
		if record, rest, err = protocol.NextRecord(rest); err != nil {
			return err
		}
		// A real broker compares only the hashes of tags.
		if m := newMessage(c.source.name, record); len(c.config.Tags) == 0 || slices.Contains(c.config.Tags, m.Tag) {
			pulled = append(pulled, m)
		}
	}
	if response.Code == protocol.PullOffsetMoved {
		c.config.Warn(fmt.Sprintf("%s/%d no longer has offset %d; going on from %d.", c.source.name, c.queue, c.next, answer.NextOffset))
	}
	c.pulled, c.next = pulled, answer.NextOffset
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
