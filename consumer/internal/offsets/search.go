package offsets

import (
	"context"
	"errors"
	"time"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/consumer/internal/remote"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/route"
)

// maxScan is how many messages a search reads at once.
const maxScan = 32

// search returns the offset of the first message stored from the start on. A broker
// of 4.9 finds the nearest message, and any of several with the same time, so it
// aims just before the start and reads forward.
func (o *origins) search(ctx context.Context, q route.Queue) (int64, error) {
	offset, err := o.brokers.Search(ctx, q, o.start.At.Add(-time.Millisecond))
	if errors.Is(err, connect.ErrUnauthorized) {
		offset, err = o.bisect(ctx, q)
	}
	if err != nil {
		return 0, err
	}
	for count := 1; ; count = min(2*count, maxScan) {
		pulled, err := o.pull(ctx, q, offset, count)
		if err != nil || len(pulled.Records) == 0 {
			return offset, err
		}
		for rest := pulled.Records; len(rest) > 0; {
			var record protocol.Record
			if record, rest, err = protocol.NextRecord(rest); err != nil || !o.skips(&record) {
				return offset, err
			}
			offset = record.QueueOffset + 1
		}
	}
}

// bisect searches by pulling, for an account that may only subscribe. It steps back
// from the end, as the start is mostly near that.
func (o *origins) bisect(ctx context.Context, q route.Queue) (int64, error) {
	bounds, err := o.brokers.PullNothing(ctx, q, 0)
	if err != nil {
		return 0, err
	}
	low, high := int64(0), bounds.End
	for step := int64(1); low < high; step = min(2*step, high-low) {
		offset := max(high-step, low+(high-low)/2)
		pulled, err := o.pull(ctx, q, offset, 1)
		if err != nil {
			return 0, err
		}
		expired := pulled.Moved && pulled.Next > offset
		if record, _, err := protocol.NextRecord(pulled.Records); expired || err == nil && o.skips(&record) {
			low = offset + 1
		} else {
			high = offset
		}
	}
	return low, nil
}

func (o *origins) skips(record *protocol.Record) bool {
	return record.StoredAt < o.start.At.UnixMilli()
}

func (o *origins) pull(ctx context.Context, q route.Queue, offset int64, count int) (remote.Pulled, error) {
	all := protocol.Subscription{Expression: protocol.AllTags, ExpressionType: protocol.TagExpression}
	return o.brokers.Pull(ctx, remote.Pull{Queue: q, Filter: all, Offset: offset, Count: count})
}
