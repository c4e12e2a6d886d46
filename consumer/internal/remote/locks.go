package remote

import (
	"context"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

// Lock takes or renews a queue's lock, and reports false if another member has it.
func (b *Brokers) Lock(ctx context.Context, q route.Queue) (bool, error) {
	response, err := b.callForLock(ctx, protocol.LockQueues, q)
	if err != nil {
		return false, err
	}
	result, err := protocol.ParseLockResponse(response.Body)
	return len(result.Granted) > 0, err
}

// Unlock frees a queue's lock, if this member has it.
func (b *Brokers) Unlock(ctx context.Context, q route.Queue) error {
	_, err := b.callForLock(ctx, protocol.UnlockQueues, q)
	return err
}

func (b *Brokers) callForLock(ctx context.Context, code int, q route.Queue) (*remoting.Frame, error) {
	master, err := b.masterOf(q)
	if err != nil {
		return nil, err
	}
	request := protocol.LockRequest{
		Group:    b.group,
		ClientID: b.client.ID,
		Queues:   []protocol.MessageQueue{{Topic: b.client.OnWire(q.Topic), Broker: q.Broker, QueueID: q.ID}},
	}
	response, err := b.insist(ctx, master.Addr, &remoting.Frame{Code: code, Body: request.Encode()})
	return response, b.judge(master.Addr, err)
}
