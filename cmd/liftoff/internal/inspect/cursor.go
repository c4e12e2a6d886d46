package inspect

import (
	"cmp"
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

// place finds the queue's bounds, and goes to one of them. It learns them from a
// pull, since 5.x demands a further right of those who ask for offsets.
func (c *cursor) place(ctx context.Context, atEnd bool) error {
	bounds, _, err := c.request(ctx, protocol.PullRequest{MaxMessages: 1})
	if err != nil {
		return err
	}
	c.placed, c.next, c.end = true, bounds.MinOffset, bounds.MaxOffset
	if atEnd {
		c.next = c.end
	}
	return nil
}

// pull reads on from next. With wait, the broker holds it until there is a message.
func (c *cursor) pull(ctx context.Context, wait bool) error {
	header := protocol.PullRequest{Offset: c.next, MaxMessages: pullSize, Expression: strings.Join(c.config.Tags, "||")}
	if wait {
		header.SysFlag, header.SuspendMillis = protocol.PullFlagSuspend, pullHold.Milliseconds()
	}
	answer, response, err := c.request(ctx, header)
	if err != nil {
		return err
	}
	pulled, err := c.decode(response.Body)
	if err != nil {
		return err
	}
	if response.Code == protocol.PullOffsetMoved {
		c.config.Warn(fmt.Sprintf("%s/%d no longer has offset %d; going on from %d.", c.source.name, c.queue, c.next, answer.NextOffset))
	}
	c.pulled, c.next = pulled, answer.NextOffset
	return nil
}

// request completes a pull and makes it. The pull carries its own filter and no
// offset to save, so the broker needs no heartbeat and keeps nothing.
func (c *cursor) request(ctx context.Context, header protocol.PullRequest) (protocol.PullResponse, *remoting.Frame, error) {
	header.Group, header.Topic = c.group(), c.client.onWire(c.config.Topic)
	header.Broker, header.QueueID = c.source.name, c.queue
	header.Expression, header.ExpressionType = cmp.Or(header.Expression, "*"), "TAG"
	header.SysFlag |= protocol.PullFlagSubscription
	var hold time.Duration
	if header.SuspendMillis > 0 {
		hold = pullHold + holdSlack
	}
	response, err := c.client.call(ctx, c.source.endpoint(), &remoting.Frame{Code: protocol.PullMessage, Fields: header.Fields()}, hold)
	if response == nil || !slices.Contains([]int{protocol.Success, protocol.PullNotFound, protocol.PullRetryImmediately, protocol.PullOffsetMoved}, response.Code) {
		return protocol.PullResponse{}, nil, err
	}
	answer, err := protocol.ParsePullResponse(response.Fields)
	return answer, response, err
}

func (c *cursor) decode(records []byte) (messages []*Message, err error) {
	for len(records) > 0 {
		var record protocol.Record
		if record, records, err = protocol.NextRecord(records); err != nil {
			return nil, err
		}
		// A real broker compares only the hashes of tags.
		if m := newMessage(c.source.name, record); len(c.config.Tags) == 0 || slices.Contains(c.config.Tags, m.Tag) {
			messages = append(messages, m)
		}
	}
	return messages, nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
