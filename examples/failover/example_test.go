package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func Example_outcomes() {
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

	send := func(id string) {
		m := &producer.Message{Topic: "orders", ID: id, Body: []byte("paid")}
		switch _, err := p.Send(ctx, m); {
		case err == nil:
			fmt.Println(m.ID, "is stored")
		case errors.Is(err, producer.ErrNotDurable):
			fmt.Println(m.ID, "is stored, but could be lost with its broker")
		case producer.MaybeDelivered(err):
			fmt.Println(m.ID, "is in doubt: a resend may duplicate it")
		default:
			fmt.Println(m.ID, "is not stored")
		}
	}

	b := cluster.Broker("broker-a")
	b.Inject(broker.Answer(broker.SystemBusy).Times(2))
	send("order-1")
	b.Inject(broker.Answer(broker.FlushDiskTimeout).Times(1))
	send("order-2")
	b.Inject(broker.Answer(broker.MessageIllegal).Times(1))
	send("order-3")
	b.Inject(broker.LoseConnection())
	send("order-4")

	// Output:
	// order-1 is stored
	// order-2 is stored, but could be lost with its broker
	// order-3 is not stored
	// order-4 is in doubt: a resend may duplicate it
}
