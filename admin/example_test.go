package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/embedded"
)

func Example() {
	cluster, err := embedded.Start(embedded.WithBrokers(2))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	if err := createOrders(context.Background(), connect.Config{NameServers: cluster.NameServers()}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cluster.Topics())
	// Output: [orders]
}

func createOrders(ctx context.Context, config connect.Config) error {
	a, err := admin.New(config)
	if err != nil {
		return err
	}
	defer a.Close()

	_, err = a.CreateTopic(ctx, "orders", admin.TopicConfig{Queues: 16})
	if errors.Is(err, admin.ErrTopicExists) {
		return nil
	}
	return err
}

func ExampleClient_Lag() {
	var a *admin.Client // from admin.New
	ctx := context.Background()

	lag, err := a.Lag(ctx, "billing")
	var partial *admin.PartialError
	if errors.As(err, &partial) {
		log.Printf("without %v", partial)
	} else if err != nil {
		log.Fatal(err)
	}
	for _, q := range lag.Queues {
		fmt.Println(q.Queue, q.Lag, q.OldestAge)
	}
}

func ExampleClient_Tail() {
	var a *admin.Client // from admin.New
	ctx := context.Background()

	lastHour := admin.At(time.Now().Add(-time.Hour))
	err := a.Tail(ctx, "%DLQ%billing", lastHour, admin.TailConfig{}, func(m *admin.Message) error {
		fmt.Println(m.ID, m.Topic)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
