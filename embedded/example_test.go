package embedded_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// In a test, [embedded.StartForTest] also takes care of the error and of Close.
func Example() {
	ctx := context.Background()
	cluster, err := embedded.Start(embedded.WithTopic("orders", 4))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	// The code under test needs nothing but the cluster's address.
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)
	if err := p.SendOneway(ctx, &producer.Message{Topic: "orders", Tag: "paid", Body: []byte("A-17")}); err != nil {
		log.Fatal(err)
	}

	messages, err := cluster.WaitMessages(ctx, "orders", 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s is %s\n", messages[0].Body, messages[0].Tag)
	// Output: A-17 is paid
}

func ExampleCluster_Advance() {
	ctx := context.Background()
	cluster, err := embedded.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	reminder := &producer.Message{Topic: "reminders", Body: []byte("pay A-17"), DeliverAt: cluster.Now().Add(2 * time.Hour)}
	if _, err := p.Send(ctx, reminder); err != nil {
		log.Fatal(err)
	}
	fmt.Println("now:", cluster.MessageCount("reminders"))
	cluster.Advance(2 * time.Hour)
	fmt.Println("two hours on:", cluster.MessageCount("reminders"))
	// Output:
	// now: 0
	// two hours on: 1
}

func ExampleCluster_Broker() {
	ctx := context.Background()
	cluster, err := embedded.Start(embedded.WithBrokers(2), embedded.WithTopic("orders", 4))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	cluster.Broker("broker-a").Kill()
	result, err := p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("stored on", result.Queue.Broker)
	// Output: stored on broker-b
}
