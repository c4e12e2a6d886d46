package bundled_test

import (
	"context"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

// This is the consumer's test in docs/testing.md.
func TestAFailingMessageIsDeadLettered(t *testing.T) {
	peer.SilenceGoClient()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 4), embedded.WithTopic("%RETRY%billing", 1))
	startBilling(t, cluster.NameServers()) // fails every order, and allows one retry
	publish(t, cluster.NameServers(), &producer.Message{Topic: "orders", Body: []byte("A-17")})

	for cluster.MessageCount("%DLQ%billing") == 0 && ctx.Err() == nil {
		cluster.Advance(time.Minute) // past the retry's delay, once the consumer has asked for one
		time.Sleep(time.Millisecond)
	}
	dead, err := cluster.WaitMessages(ctx, "%DLQ%billing", 1)
	if err != nil {
		t.Fatal(err)
	}
	if string(dead[0].Body) != "A-17" || dead[0].ReconsumeTimes != 2 {
		t.Errorf("got %s after %d failures, want A-17 after 2", dead[0].Body, dead[0].ReconsumeTimes)
	}
}

func startBilling(t *testing.T, nameServers []string) {
	t.Helper()
	billing, err := rocketmq.NewPushConsumer(consumer.WithNameServer(nameServers), consumer.WithGroupName("billing"),
		consumer.WithInstance(nameServers[0]), consumer.WithMaxReconsumeTimes(1), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	if err != nil {
		t.Fatal(err)
	}
	fail := func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return consumer.ConsumeRetryLater, nil
	}
	if err := billing.Subscribe("orders", consumer.MessageSelector{}, fail); err != nil {
		t.Fatal(err)
	}
	if err := billing.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = billing.Shutdown() })
}

func publish(t *testing.T, nameServers []string, m *producer.Message) {
	t.Helper()
	p, err := producer.New(producer.WithNameServers(nameServers...), producer.WithTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close(t.Context())
	if _, err := p.Send(t.Context(), m); err != nil {
		t.Fatal(err)
	}
}
