package producer_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/liftoff/liftoff/producer"
)

func ExampleProducer_TrySendAsync() {
	ctx := context.Background()
	p, cluster, stop := startExample(producer.WithBuffer(2, 1<<20))
	defer stop()
	cluster.Broker("broker-a").Freeze() // so that the buffer fills
	defer cluster.Broker("broker-a").Thaw()

	for _, page := range []string{"home", "search", "basket"} {
		err := p.TrySendAsync(ctx, &producer.Message{Topic: "orders", Body: []byte(page)}, nil)
		switch {
		case errors.Is(err, producer.ErrBufferFull):
			fmt.Println("dropped", page) // rather than keep a visitor waiting
		case err != nil:
			log.Fatal(err)
		}
	}
	// Output: dropped basket
}
