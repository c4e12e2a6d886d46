package nameserver_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
)

func ExampleHideTopic() {
	ctx := context.Background()
	cluster, err := embedded.Start(embedded.WithTopic("orders", 4))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...), producer.WithoutTopicCreation())
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	cluster.NameServer(0).Inject(nameserver.HideTopic("orders"))

	_, err = p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")})
	fmt.Println(errors.Is(err, producer.ErrTopicNotFound))
	// Output: true
}
