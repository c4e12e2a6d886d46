package reader

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/consumer/internal/buffer"
	"github.com/liftoff/liftoff/consumer/internal/dispatch"
	"github.com/liftoff/liftoff/consumer/internal/remote"
	"github.com/liftoff/liftoff/consumer/internal/wait"
	"github.com/liftoff/liftoff/internal/protocol"
)

const (
	// maxPull is more than the 32 that a broker gives by default.
	maxPull = 128
	// firstGuess is the size of a message until one has been seen.
	firstGuess = 8 << 10
	// itemSize is about the memory that a message takes beside its bytes.
	itemSize = 256
	// idlePause spaces pulls that a broker answers at once, and with nothing.
	idlePause = 100 * time.Millisecond
	// endInterval is how often a full queue's end is asked for, to keep its lag true.
	endInterval = 3 * time.Second
)

// puller fills a queue's share of the buffer.
//
// A pull that will find messages claims its room first. One that waits for messages
// claims none, or idle queues would take it all; if there is no room when it is
// answered, the answer is dropped and pulled again.
type puller struct {
	*reader

	pending *dispatch.Queue
	filter  protocol.Subscription
	tags    []string

	offset      int64
	behind      bool // the queue is thought to have a message at offset
	messageSize int  // the mean of the latest pull
}

func (r *reader) newPuller(pending *dispatch.Queue, offset int64) *puller {
	filter := r.Filters[r.queue.Topic]
	return &puller{reader: r, pending: pending, filter: filter, tags: filter.Tags(), offset: offset, behind: true, messageSize: firstGuess}
}

// run pulls until ctx ends, or what was pulled no longer counts because the queue is
// to be read from another offset, which it then returns.
func (p *puller) run(ctx context.Context) (to int64, moved bool) {
	task := p.task("pulling")
	for count := p.awaitShare(ctx); count > 0; count = p.awaitShare(ctx) {
		from, began, waited := p.offset, time.Now(), !p.behind
		pulled, err := p.pull(ctx, count)
		switch {
		case pulled.Reset:
			p.logMove(logrus.InfoLevel, resetText, pulled.Next)
			return pulled.Next, true
		case pulled.Moved && pulled.Next < from:
			p.logMove(logrus.WarnLevel, "the offset was past the end of the queue, and is corrected", pulled.Next)
			return pulled.Next, true
		case pulled.Moved && pulled.Next > from:
			p.logMove(logrus.WarnLevel, "the offset was before the oldest message that the broker has, and is corrected", pulled.Next)
		case ctx.Err() != nil:
			return 0, false
		}
		pause := task.Note(err)
		if err == nil && len(pulled.Records) == 0 && p.offset == from && (waited || p.behind) {
			pause = idlePause - time.Since(began)
		}
		_ = wait.Sleep(ctx, pause)
	}
	return 0, false
}

// awaitShare returns how many messages to pull, once they fit the queue's share, or
// 0 when ctx ends. That is at most half the share, so that a slow message, which
// keeps its whole pull in memory, leaves room for those after it.
func (p *puller) awaitShare(ctx context.Context) int {
	for ctx.Err() == nil {
		share, held := p.Buffer.Share(), p.pending.Held()
		count := max(min(maxPull, share.Messages/2, share.Bytes/2/p.messageSize), 1)
		if room := share.Minus(held); held.Messages == 0 || room.Messages >= count && room.Bytes >= count*p.messageSize {
			return count
		}
		select {
		case <-p.pending.Freed():
		case <-time.After(endInterval):
			p.refreshEnd(ctx)
		case <-ctx.Done():
		}
	}
	return 0
}

func (p *puller) refreshEnd(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, endInterval)
	defer cancel()
	if end, err := p.Brokers.End(ctx, p.queue); err == nil {
		p.end.Store(end)
	}
}

// pull makes one pull, and adds its messages to the queue if there is room.
func (p *puller) pull(ctx context.Context, count int) (_ remote.Pulled, err error) {
	var claim buffer.Size
	if p.behind {
		if claim, err = p.Buffer.Claim(ctx, buffer.Size{Messages: count, Bytes: count * p.messageSize}); err != nil {
			return remote.Pulled{}, err
		}
	}
	pulled, err := p.Brokers.Pull(ctx, remote.Pull{Queue: p.queue, Filter: p.filter, Offset: p.offset, Count: count, Wait: !p.behind})
	var items []dispatch.Item
	if err == nil {
		items, err = decode(pulled.Records)
	}
	if err != nil {
		p.Buffer.Release(claim)
		return remote.Pulled{}, err
	}
	p.end.Store(pulled.End)

	size := buffer.Size{Messages: len(items), Bytes: len(pulled.Records)}
	for i := range items {
		size.Bytes += itemSize + len(items[i].Properties)
	}
	if len(items) > 0 {
		p.messageSize = size.Bytes/len(items) + 1
	}
	if claim, fits := p.Buffer.Resize(claim, size); fits {
		p.pending.Add(slices.DeleteFunc(items, p.unwanted), claim, max(pulled.Next, p.offset))
		p.offset = max(pulled.Next, p.offset)
	}
	p.behind = p.offset < pulled.End
	return pulled, nil
}

// unwanted catches a tag with the same hash as a wanted one, as brokers go by that.
func (p *puller) unwanted(item dispatch.Item) bool {
	return p.tags != nil && !slices.Contains(p.tags, protocol.FindProperty(item.Properties, protocol.PropTags))
}

func decode(records []byte) (items []dispatch.Item, err error) {
	for len(records) > 0 {
		var record protocol.Record
		if record, records, err = protocol.NextRecord(records); err != nil {
			return nil, err
		}
		if items == nil { // The others are likely to be of its size.
			items = make([]dispatch.Item, 0, min(1+(len(records)+record.Size()/2)/record.Size(), maxPull))
		}
		items = append(items, dispatch.Item{Record: record})
	}
	return items, nil
}
