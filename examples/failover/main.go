// Failover keeps sending while one of two brokers is killed, frozen and busy in
// turn, and shows that the application sees no error and loses no message.
//
// The producer has its default options. Each fault is one line, which works the
// same in your own tests.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

const (
	topic     = "orders"
	perFault  = 100
	sendEvery = 2 * time.Millisecond
)

var faults = []struct {
	name  string
	start func(*broker.Server)
}{
	{"killed", (*broker.Server).Kill},
	{"frozen", (*broker.Server).Freeze},
	{"busy", func(b *broker.Server) { b.Inject(broker.Answer(broker.SystemBusy)) }},
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := run(ctx, os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	cluster, err := embedded.Start(embedded.WithBrokers(2), embedded.WithTopic(topic, 4))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()

	app := &shop{producer: p}
	victim := cluster.Broker("broker-a")
	for _, fault := range faults {
		fault.start(victim)
		slowest, err := app.placeOrders(ctx, perFault)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "broker-a is %s: %d sends succeeded, the slowest in %v\n",
			fault.name, perFault, slowest.Round(100*time.Microsecond))

		victim.ClearFaults()
		if err := victim.Restart(); err != nil {
			return err
		}
		start := time.Now()
		if err := app.placeOrdersUntil(ctx, victim.Name()); err != nil {
			return err
		}
		fmt.Fprintf(out, "broker-a is back: in use again after %v\n", time.Since(start).Round(time.Millisecond))
	}

	// A message that was left in doubt can be stored twice, under one id.
	stored := make(map[string]bool)
	for _, m := range cluster.Messages(topic) {
		stored[m.ID] = true
	}
	fmt.Fprintf(out, "%d orders were placed, and the cluster holds %d\n", app.orders, len(stored))
	return nil
}

// shop stands for the application, which knows nothing of the faults.
type shop struct {
	producer *producer.Producer
	orders   int
}

func (s *shop) placeOrder(ctx context.Context) (producer.Result, error) {
	s.orders++
	return s.producer.Send(ctx, &producer.Message{Topic: topic, Body: fmt.Appendf(nil, "order %d", s.orders)})
}

func (s *shop) placeOrders(ctx context.Context, n int) (slowest time.Duration, err error) {
	for range n {
		start := time.Now()
		if _, err := s.placeOrder(ctx); err != nil {
			return 0, err
		}
		slowest = max(slowest, time.Since(start))
		time.Sleep(sendEvery)
	}
	return slowest, nil
}

// placeOrdersUntil returns once an order is stored on the named broker.
func (s *shop) placeOrdersUntil(ctx context.Context, brokerName string) error {
	for {
		result, err := s.placeOrder(ctx)
		if err != nil || result.Queue.Broker == brokerName {
			return err
		}
		time.Sleep(sendEvery)
	}
}
