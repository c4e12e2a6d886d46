package peer

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// Request uses a new producer each time. A reply reaches only a client that has sent a heartbeat,
// and this one sends its first a second after its start, to the brokers that it knows by then,
// and its next half a minute later.
func (p *goProducer) Request(ctx context.Context, m Message, timeout time.Duration) (_ Message, err error) {
	selector := &gatedSelector{QueueSelector: newKeyedSelector()}
	requester, err := rocketmq.NewProducer(append(producerOptions(p.target, "peer-requester"), producer.WithQueueSelector(selector))...)
	if err != nil {
		return Message{}, err
	}
	if err := requester.Start(); err != nil {
		return Message{}, err
	}
	defer func() { err = errors.Join(err, requester.Shutdown()) }()

	_ = requester.SendOneWay(ctx, toGoMessage(m)) // It finds the brokers, and then fails unsent.
	select {
	case <-time.After(1500 * time.Millisecond):
	case <-ctx.Done():
		return Message{}, ctx.Err()
	}
	selector.open.Store(true)

	reply, err := requester.Request(ctx, timeout, toGoMessage(m))
	if err != nil {
		return Message{}, err
	}
	return fromGoMessage(reply), nil
}

// A gatedSelector picks no queue until it is open.
type gatedSelector struct {
	producer.QueueSelector
	open atomic.Bool
}

func (s *gatedSelector) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	if !s.open.Load() {
		return nil
	}
	return s.QueueSelector.Select(m, queues, lastBroker)
}
