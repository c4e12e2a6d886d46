package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

// ErrNotRequest reports a reply to a message that asked for none.
var ErrNotRequest = errors.New("the message is not a request")

// Level is when a message that is sent back comes again: one of the broker's delay
// levels, from 1, or one of these.
type Level int

const (
	// NextLevel is 10 s for a first retry, and one level more for each further one.
	NextLevel Level = 0
	// DeadLetter is never: the message goes to the dead-letter topic.
	DeadLetter Level = -1
)

// LevelOf returns the first of the default levels that is at least d, or the last.
func LevelOf(d time.Duration) Level {
	delays := protocol.DelayLevels()
	i, _ := slices.BinarySearch(delays[:], d)
	return Level(min(i+1, len(delays)))
}

// SendBack has the broker store a message again, for the group's retry topic or,
// after that many retries, in its dead-letter topic.
func (b *Brokers) SendBack(ctx context.Context, q route.Queue, m *protocol.Record, level Level, retries int) error {
	master, err := b.masterOf(q)
	if err != nil {
		return err
	}
	fields := protocol.SendBackRequest{
		Group: b.group, CommitLogOffset: m.CommitLogOffset, DelayLevel: int(level), MaxReconsumeTimes: retries,
	}.Fields()
	fields.Add("bname", q.Broker)
	// Though this is optional, 5.x cannot dead-letter a message without it.
	fields.Add("originTopic", cmp.Or(protocol.FindProperty(m.Properties, protocol.PropRetryTopic), m.Topic))
	fields.Add("originMsgId", protocol.FindProperty(m.Properties, protocol.PropID))
	_, err = b.once(ctx, master.Addr, &remoting.Frame{Code: protocol.SendMessageBack, Fields: fields})
	return b.judge(master.Addr, err)
}

// Reply answers the request that came from q with the given properties. It goes to
// the same broker, which the requester is known to be connected to.
func (b *Brokers) Reply(ctx context.Context, q route.Queue, requestProperties string, body []byte) error {
	if protocol.FindProperty(requestProperties, protocol.PropReplyTo) == "" {
		return ErrNotRequest
	}
	master, err := b.masterOf(q)
	if err != nil {
		return err
	}
	properties := protocol.AppendProperty(nil, protocol.PropMessageType, protocol.ReplyMessageType)
	for _, name := range []string{protocol.PropCorrelationID, protocol.PropReplyTo, protocol.PropTTL} {
		properties = protocol.AppendProperty(properties, name, protocol.FindProperty(requestProperties, name))
	}
	header := protocol.SendRequest{
		Group:      b.group,
		Topic:      protocol.ReplyTopic(master.Cluster),
		Broker:     q.Broker,
		BornAt:     time.Now().UnixMilli(),
		Properties: string(properties),
	}
	// The body is copied because the call can outlast a ctx that ends.
	_, err = b.once(ctx, master.Addr, &remoting.Frame{Code: protocol.SendReplyMessageV2, Fields: header.Fields(), Body: slices.Clone(body)})
	return err
}
