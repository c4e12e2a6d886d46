package main

import (
	"context"
	"encoding/json"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/consumer"
)

// bill charges for each order until ctx ends. An order can come twice, so charge
// must ignore an id that it has seen.
func bill(ctx context.Context, config connect.Config, charge func(ctx context.Context, orderID string) error) error {
	c, err := consumer.New(config, "billing", consumer.WithTopic("orders"), consumer.WithStart(consumer.Earliest))
	if err != nil {
		return err
	}
	return c.Run(ctx, func(ctx context.Context, m *consumer.Message) error {
		var order struct {
			ID string `json:"id"`
		}
		if err := json.Unmarshal(m.Body, &order); err != nil {
			return consumer.DeadLetter(err) // no retry can mend it
		}
		return charge(ctx, order.ID) // an error brings the order back later
	})
}
