package producer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// startExample starts a bundled cluster with the topic "orders", and a producer
// for it. stop closes both.
func startExample(options ...producer.Option) (p *producer.Producer, cluster *embedded.Cluster, stop func()) {
	cluster = must(embedded.Start(embedded.WithTopic("orders", 4)))
	p = must(producer.New(append(options, producer.WithNameServers(cluster.NameServers()...))...))
	return p, cluster, func() {
		if err := errors.Join(p.Close(context.Background()), cluster.Close()); err != nil {
			log.Fatal(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	cluster, err := embedded.Start() // in production, a real cluster
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	result, err := p.Send(ctx, &producer.Message{Topic: "orders", Tag: "paid", Body: []byte("A-17")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("stored on", result.Queue.Broker, "at offset", result.Offset)
	// Output: stored on broker-a at offset 0
}

func ExampleProducer_SendAsync() {
	ctx := context.Background()
	p, _, stop := startExample()
	defer stop()

	err := p.SendAsync(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")}, func(r producer.Result, err error) {
		fmt.Println("attempts:", r.Attempts, "error:", err)
	})
	if err != nil {
		log.Fatal(err) // the callback will not run
	}
	if err := p.Flush(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: attempts: 1 error: <nil>
}

func ExampleProducer_SendFuture() {
	ctx := context.Background()
	p, _, stop := startExample()
	defer stop()

	var futures []*producer.Future
	for _, event := range []string{"placed", "paid", "shipped"} {
		// Messages with one key go to one queue, in order.
		future, err := p.SendFuture(ctx, &producer.Message{Topic: "orders", ShardingKey: "A-17", Body: []byte(event)})
		if err != nil {
			log.Fatal(err)
		}
		futures = append(futures, future)
	}
	for _, future := range futures {
		result, err := future.Wait(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("queue", result.Queue.ID, "offset", result.Offset)
	}
	// Output:
	// queue 2 offset 0
	// queue 2 offset 1
	// queue 2 offset 2
}

func ExampleProducer_SendOneway() {
	ctx := context.Background()
	p, cluster, stop := startExample()
	defer stop()

	if err := p.SendOneway(ctx, &producer.Message{Topic: "orders", Body: []byte("viewed A-17")}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", must(cluster.WaitMessages(ctx, "orders", 1))[0].Body)
	// Output: viewed A-17
}

func ExampleProducer_SendBatch() {
	ctx := context.Background()
	p, _, stop := startExample()
	defer stop()

	results, err := p.SendBatch(ctx, []*producer.Message{
		{Topic: "orders", Body: []byte("debit 10")},
		{Topic: "orders", Body: []byte("credit 10")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("offsets", results[0].Offset, "and", results[1].Offset, "of one queue:", results[0].Queue == results[1].Queue)
	// Output: offsets 0 and 1 of one queue: true
}

func ExampleMessage_delayLevel() {
	p, cluster, stop := startExample()
	defer stop()

	const thirtyMinutes = 16
	must(p.Send(context.Background(), &producer.Message{Topic: "orders", Body: []byte("expire A-17"), DelayLevel: thirtyMinutes}))

	fmt.Println("at once:", cluster.MessageCount("orders"))
	cluster.Advance(30 * time.Minute)
	fmt.Println("later:", cluster.MessageCount("orders"))
	// Output:
	// at once: 0
	// later: 1
}

func ExampleProducer_Recall() {
	ctx := context.Background()
	p, cluster, stop := startExample()
	defer stop()

	reminder, err := p.Send(ctx, &producer.Message{
		Topic:     "orders",
		Body:      []byte("A-17 is still unpaid"),
		DeliverAt: time.Now().Add(time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}
	// The order is paid in time.
	if err := p.Recall(ctx, reminder.RecallHandle); err != nil {
		log.Fatal(err)
	}

	cluster.Advance(2 * time.Hour)
	fmt.Println("delivered:", cluster.MessageCount("orders"))
	// Output: delivered: 0
}

func ExampleProducer_SendInTransaction() {
	p, cluster, stop := startExample()
	defer stop()

	m := &producer.Message{Topic: "orders", Body: []byte("A-17")}
	tx, err := p.SendInTransaction(context.Background(), m, func(context.Context, producer.Result) (producer.Decision, error) {
		// The local transaction goes here.
		fmt.Println("visible before the commit:", cluster.MessageCount("orders"))
		return producer.Commit, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("visible after the %v: %d\n", tx.Decision, cluster.MessageCount("orders"))
	// Output:
	// visible before the commit: 0
	// visible after the commit: 1
}

// The bundled cluster has no consumer of its own, so this request is not answered.
func ExampleProducer_Request() {
	ctx := context.Background()
	p, _, stop := startExample()
	defer stop()

	reply, err := p.Request(ctx, &producer.Message{Topic: "orders", Body: []byte("price of A-17?"), Timeout: 200 * time.Millisecond})
	switch {
	case err == nil:
		fmt.Printf("the price is %s\n", reply.Body)
	case errors.Is(err, context.DeadlineExceeded):
		fmt.Println("no consumer replied in time")
	default:
		log.Fatal(err)
	}
	// Output: no consumer replied in time
}

func ExampleMaybeDelivered() {
	p, cluster, stop := startExample(producer.WithRetries(0))
	defer stop()
	cluster.Broker("broker-a").Inject(broker.LoseConnection())

	switch _, err := p.Send(context.Background(), &producer.Message{Topic: "orders", Body: []byte("A-17")}); {
	case err == nil:
		fmt.Println("stored")
	case producer.MaybeDelivered(err):
		fmt.Println("in doubt: a resend may reach consumers twice")
	default:
		fmt.Println("no broker has it")
	}
	// Output: in doubt: a resend may reach consumers twice
}

func ExampleProducer_Stats() {
	p, _, stop := startExample()
	defer stop()
	must(p.Send(context.Background(), &producer.Message{Topic: "orders", Body: []byte("A-17")}))

	stats := p.Stats()
	fmt.Println("sent:", stats.Sent, "failed:", stats.Failed, "buffered:", stats.BufferedMessages)
	for _, b := range stats.Brokers {
		fmt.Println(b.Name, "has", b.Connections, "connection")
	}
	// Output:
	// sent: 1 failed: 0 buffered: 0
	// broker-a has 1 connection
}

func ExampleProducer_Readiness() {
	p, _, stop := startExample()
	defer stop()
	if err := p.Ping(context.Background(), "orders"); err != nil {
		log.Fatal(err)
	}

	ready := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := p.Readiness("orders").Free; err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})

	answer := httptest.NewRecorder()
	ready.ServeHTTP(answer, nil)
	fmt.Println(answer.Code)
	// Output: 200
}
