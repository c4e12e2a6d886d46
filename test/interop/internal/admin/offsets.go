package admin

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// MaxOffsets returns the offset after the last message of each queue in the route of topic.
// A real broker indexes a message shortly after acknowledging it, so the offsets may lag.
func (c Client) MaxOffsets(ctx context.Context, topic string) (map[Queue]int64, error) {
	return c.offsets(ctx, topic, wire.GetMaxOffset, nil)
}

// GroupOffsets returns the offset that a consumer group has saved for each queue in the route of
// topic. Where it has saved none, a broker answers 0 while the queue's first message is in memory.
func (c Client) GroupOffsets(ctx context.Context, topic, group string) (map[Queue]int64, error) {
	return c.offsets(ctx, topic, wire.QueryOffset, map[string]string{"consumerGroup": group})
}

// Count returns how many messages topic has ever stored: the sum of its [Client.MaxOffsets].
func (c Client) Count(ctx context.Context, topic string) (int64, error) {
	offsets, err := c.MaxOffsets(ctx, topic)
	var sum int64
	for _, offset := range offsets {
		sum += offset
	}
	return sum, err
}

// Ping makes a cheap request of the broker at addr, whether or not a route lists it.
func (c Client) Ping(ctx context.Context, addr string) error {
	_, err := c.call(ctx, addr, wire.GetMaxOffset, map[string]string{"topic": "TBW102", "queueId": "0"})
	return err
}

// offsets makes one request about each queue of topic.
func (c Client) offsets(ctx context.Context, topic string, code int, extra map[string]string) (map[Queue]int64, error) {
	hosts, err := c.Route(ctx, topic)
	if err != nil {
		return nil, err
	}
	offsets := map[Queue]int64{}
	for _, host := range hosts {
		for id := range host.Queues {
			fields := map[string]string{"topic": topic, "queueId": strconv.Itoa(id), "bname": host.Name}
			maps.Copy(fields, extra)
			response, err := c.call(ctx, host.Addr, code, fields)
			if err != nil {
				return nil, err
			}
			offset, err := strconv.ParseInt(string(response.Field("offset")), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("offset of %s on %s: %w", topic, host.Name, err)
			}
			offsets[Queue{Broker: host.Name, ID: id}] = offset
		}
	}
	return offsets, nil
}
