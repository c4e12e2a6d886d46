// Package checkout is a small app whose tests run on the embedded cluster, with
// nothing but package testing:
//
//	go test -v ./examples/testing
package checkout

import (
	"context"
	"fmt"
	"time"

	"github.com/liftoff/liftoff/producer"
)

// paymentWindow is how long a customer has before being reminded to pay.
const paymentWindow = 2 * time.Hour

// Shop tells other services about orders.
type Shop struct {
	events *producer.Producer
}

// Open returns a shop that uses the cluster behind the nameservers.
func Open(nameServers []string, options ...producer.Option) (*Shop, error) {
	events, err := producer.New(append(options, producer.WithNameServers(nameServers...))...)
	if err != nil {
		return nil, err
	}
	return &Shop{events: events}, nil
}

// Place announces an order, and schedules the reminder to pay for it.
func (s *Shop) Place(ctx context.Context, orderID string) error {
	placed := &producer.Message{Topic: "orders", Tag: "placed", Body: []byte(orderID)}
	if _, err := s.events.Send(ctx, placed); err != nil {
		return fmt.Errorf("announcing order %s: %w", orderID, err)
	}
	reminder := &producer.Message{Topic: "reminders", Body: []byte(orderID), DeliverAt: time.Now().Add(paymentWindow)}
	if _, err := s.events.Send(ctx, reminder); err != nil {
		return fmt.Errorf("scheduling the reminder for order %s: %w", orderID, err)
	}
	return nil
}

// Close releases the shop's connections.
func (s *Shop) Close(ctx context.Context) error { return s.events.Close(ctx) }
