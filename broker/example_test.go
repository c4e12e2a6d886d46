package broker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
)

func ExampleStart() {
	ns, err := nameserver.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer ns.Close()

	b, err := broker.Start(broker.WithNameServers(ns.Addr()), broker.WithVersion(broker.Version4), broker.WithTopic("orders", 4))
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()

	fmt.Println(b.Name(), b.Topics())
	// Output: broker-a [orders]
}

// Limited faults take turns, so they form a script. Here the second attempt
// stores the message and the producer cannot know, which makes a duplicate.
func ExampleServer_Inject() {
	ctx := context.Background()
	cluster, err := embedded.Start(embedded.WithTopic("orders", 1))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	b := cluster.Broker("broker-a")
	b.Inject(broker.Answer(broker.SystemBusy).Times(1))
	b.Inject(broker.LoseConnection().Times(1))

	if _, err := p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(b.RequestCount(broker.Sends), "requests,", b.MessageCount("orders"), "copies")
	// Output: 3 requests, 2 copies
}
