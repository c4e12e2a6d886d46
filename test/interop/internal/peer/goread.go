package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

func (goClient) ReadAll(ctx context.Context, target Target, topic string) (all []Received, err error) {
	if err := target.validate(); err != nil {
		return nil, err
	}
	// The client cannot ask where a queue ends, and a pull at the end is held for 20 s.
	ends, err := target.admin().MaxOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}

	reader, err := rocketmq.NewPullConsumer(consumerOptions(target, "peer-reader", newInstanceName())...)
	if err != nil {
		return nil, err
	}
	if err := reader.Assign(topic, nil); err != nil {
		return nil, err
	}
	if err := reader.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reader.Shutdown()) }()

	for _, queue := range slices.SortedFunc(maps.Keys(ends), compareQueues) {
		source := &primitive.MessageQueue{Topic: topic, BrokerName: queue.Broker, QueueId: queue.ID}
		for offset := int64(0); offset < ends[queue]; {
			result, err := reader.PullFrom(ctx, source, offset, 32)
			if err != nil {
				return nil, fmt.Errorf("pull %v at %d: %w", source, offset, err)
			}
			for _, m := range result.GetMessageExts() {
				received := fromGoDelivery(m)
				received.Queue = queue
				all = append(all, received)
			}
			offset = result.NextBeginOffset
		}
	}
	return all, nil
}

func compareQueues(a, b admin.Queue) int {
	return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.ID, b.ID))
}

func (t Target) admin() admin.Client {
	client := admin.Client{NameServer: t.NameServers[0], AccessKey: t.AccessKey, SecretKey: t.SecretKey}
	if t.TLS {
		client.TLS = &tls.Config{InsecureSkipVerify: true} // as the official clients do
	}
	return client
}
