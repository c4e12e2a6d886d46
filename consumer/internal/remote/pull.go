package remote

import (
	"context"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

const (
	// hold is how long a broker may keep a pull that finds nothing.
	hold = 10 * time.Second
	// holdSlack is how much longer a real broker keeps it, as it seldom looks.
	holdSlack = 5 * time.Second
)

// Pull asks for a queue's messages.
type Pull struct {
	Queue  route.Queue
	Filter protocol.Subscription
	Offset int64
	Count  int
	// Wait has the broker hold the pull until there is a message.
	Wait bool
}

// Pulled is the answer to a [Pull].
type Pulled struct {
	// Records are back to back.
	Records []byte
	// Next is the offset to pull next, and End the one after the queue's last message.
	Next, End int64
	// Moved is set if the offset was outside the queue, or Reset is.
	Moved bool
	// Reset is set if an operator has put the group at Next.
	Reset bool
}

// Pull returns what a queue holds from an offset on. While the broker is silent it
// asks beside the pull, for one message and without waiting: a held pull cannot be
// told from a lost one, and 5.x does not end it for an operator's reset.
func (b *Brokers) Pull(ctx context.Context, p Pull) (Pulled, error) {
	probe := func() *remoting.Frame {
		return b.pullFrame(Pull{Queue: p.Queue, Filter: p.Filter, Offset: p.Offset, Count: 1})
	}
	isNews := func(a answer) bool { return !p.Wait || a.frame == nil || a.frame.Code != protocol.PullNotFound }
	addr := b.serverOf(p.Queue).Addr
	response, err := b.race(ctx, addr, hold+holdSlack+callTimeout, b.pullFrame(p), probe, isNews)
	if response == nil {
		return Pulled{}, err
	}
	switch response.Code {
	case protocol.Success, protocol.PullNotFound, protocol.PullRetryImmediately, protocol.PullOffsetMoved:
	default:
		return Pulled{}, b.judge(addr, err)
	}
	header, err := protocol.ParsePullResponse(response.Fields)
	moved := response.Code == protocol.PullOffsetMoved
	return Pulled{
		Records: response.Body,
		Next:    header.NextOffset,
		End:     header.MaxOffset,
		Moved:   moved,
		Reset:   moved && response.Remark == "OFFSET_RESET",
	}, err
}

// PullNothing is a pull for a tag that no message has. It learns all else that a pull
// does, and unlike a request for the queue's end needs no further right.
func (b *Brokers) PullNothing(ctx context.Context, q route.Queue, offset int64) (Pulled, error) {
	nothing := protocol.Subscription{Expression: b.client.ID, ExpressionType: protocol.TagExpression}
	return b.Pull(ctx, Pull{Queue: q, Filter: nothing, Offset: offset, Count: 1})
}

// pullFrame carries its own filter, so that it does not depend on whose heartbeat a
// broker had last. It saves no offset, since pulls can overtake a later save.
func (b *Brokers) pullFrame(p Pull) *remoting.Frame {
	request := protocol.PullRequest{
		Group:          b.group,
		Topic:          b.client.OnWire(p.Queue.Topic),
		Broker:         p.Queue.Broker,
		QueueID:        p.Queue.ID,
		Offset:         p.Offset,
		MaxMessages:    p.Count,
		SysFlag:        protocol.PullFlagSubscription,
		Expression:     p.Filter.Expression,
		ExpressionType: p.Filter.ExpressionType,
		SubVersion:     p.Filter.Version,
	}
	if p.Wait {
		request.SysFlag |= protocol.PullFlagSuspend
		request.SuspendMillis = hold.Milliseconds()
	}
	return &remoting.Frame{Code: protocol.PullMessage, Fields: request.Fields()}
}
