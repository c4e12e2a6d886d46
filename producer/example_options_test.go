package producer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

func ExampleWithCompression() {
	// Only for topics that no official Go consumer reads: it knows zlib alone.
	p, cluster, stop := startExample(producer.WithCompression(producer.Zstd, 1024))
	defer stop()

	for _, size := range []int{1000, 2000} {
		must(p.Send(context.Background(), &producer.Message{Topic: "orders", Body: bytes.Repeat([]byte("a"), size)}))
	}
	for _, m := range cluster.Messages("orders") {
		fmt.Println(len(m.Body), "bytes, compressed:", m.Compressed)
	}
	// Output:
	// 1000 bytes, compressed: false
	// 2000 bytes, compressed: true
}

func ExampleWithCredentials() {
	ctx := context.Background()
	account := broker.Account{AccessKey: "shop", SecretKey: "example", Topics: map[string]broker.Rights{"orders": broker.Publish}}
	cluster := must(embedded.Start(embedded.WithBrokerOptions(broker.WithAccount(account))))
	defer cluster.Close()

	p, err := producer.New(
		producer.WithNameServers(cluster.NameServers()...),
		producer.WithCredentials(producer.Credentials{AccessKey: "shop", SecretKey: "example"}),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	for _, topic := range []string{"orders", "payroll"} {
		_, err := p.Send(ctx, &producer.Message{Topic: topic, Body: []byte("A-17")})
		fmt.Println(topic, "refused:", errors.Is(err, producer.ErrUnauthorized))
	}
	// Output:
	// orders refused: false
	// payroll refused: true
}

func ExampleWithTLS() {
	ctx := context.Background()
	cluster := must(embedded.Start(embedded.WithMutualTLS()))
	defer cluster.Close()

	// A real cluster needs a tls.Config with its RootCAs and, if it asks for one,
	// the client's certificate in Certificates.
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...), producer.WithTLS(cluster.TLSConfig()))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	_, err = p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWithResolver() {
	ctx := context.Background()
	cluster := must(embedded.Start(embedded.WithTopic("orders", 4)))
	defer cluster.Close()
	addressServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, strings.Join(cluster.NameServers(), ";"))
	}))
	defer addressServer.Close()

	p, err := producer.New(producer.WithResolver(route.HTTPResolver(addressServer.URL+"/rocketmq/nsaddr", nil)))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close(ctx)

	fmt.Println(len(must(p.Queues(ctx, "orders"))), "queues")
	// Output: 4 queues
}

func ExampleWithDialer() {
	p, _, stop := startExample(producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		fmt.Println("dialling over", network) // a tunnel or a SOCKS proxy goes here
		return new(net.Dialer).DialContext(ctx, network, addr)
	}))
	defer stop()

	fmt.Println(p.Ping(context.Background()))
	// Output:
	// dialling over tcp
	// <nil>
}

func ExampleWithNamespace() {
	p, cluster, stop := startExample(producer.WithNamespace("blue"))
	defer stop()

	result := must(p.Send(context.Background(), &producer.Message{Topic: "refunds", Body: []byte("A-17")}))
	fmt.Println("sent to", result.Queue.Topic, "among", cluster.Topics())
	// Output: sent to refunds among [blue%refunds orders]
}

func ExampleWithFIFOTopics() {
	p, cluster, stop := startExample(producer.WithFIFOTopics("orders"))
	defer stop()

	must(p.Send(context.Background(), &producer.Message{Topic: "orders", ShardingKey: "A-17", Body: []byte("paid")}))
	fmt.Println("a proxy sees the key", cluster.Messages("orders")[0].Properties["__SHARDINGKEY"])
	// Output: a proxy sees the key A-17
}

func ExampleWithTrace() {
	p, cluster, stop := startExample(producer.WithTrace(""))
	must(p.Send(context.Background(), &producer.Message{Topic: "orders", Keys: []string{"A-17"}, Body: []byte("paid")}))
	stop() // Close sends the last records

	trace := cluster.Messages("RMQ_SYS_TRACE_TOPIC")[0]
	fmt.Println("found by the order's key:", slices.Contains(trace.Keys, "A-17"))
	// Output: found by the order's key: true
}

func ExampleWithHooks() {
	p, cluster, stop := startExample(producer.WithHooks(producer.Hooks{
		BeforeSend: func(e *producer.BeforeSendEvent) { e.SetProperty("origin", "checkout") },
		AfterSend:  func(e producer.AfterSendEvent) { fmt.Println(e.Mode, "send to", e.Topic, "ended with", e.Err) },
	}))
	defer stop()

	must(p.Send(context.Background(), &producer.Message{Topic: "orders", Body: []byte("A-17")}))
	fmt.Println("origin:", cluster.Messages("orders")[0].Properties["origin"])
	// Output:
	// sync send to orders ended with <nil>
	// origin: checkout
}
