package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestAnOrderIsRetriedAndThenDeadLettered(t *testing.T) {
	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 4))
	var attempts atomic.Int32
	startBilling(t, cluster, func(context.Context, string) error {
		attempts.Add(1)
		return errors.New("the bank is down")
	})
	publish(t, cluster, `{"id":"A-17"}`)

	for range 17 {
		catchUp(t, cluster)            // the attempt has failed, and the broker holds the retry
		cluster.Advance(2 * time.Hour) // past the longest delay
	}
	if dead := cluster.MessageCount("%DLQ%billing"); dead != 1 || attempts.Load() != 17 {
		t.Errorf("%d dead letters after %d attempts, want 1 after 17", dead, attempts.Load())
	}
}

func TestOnlyAnOrderThatCanBeReadIsCharged(t *testing.T) {
	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 4))
	charged := make(chan string, 2)
	startBilling(t, cluster, func(_ context.Context, orderID string) error {
		charged <- orderID
		return nil
	})
	publish(t, cluster, "not JSON")
	publish(t, cluster, `{"id":"A-17"}`)

	catchUp(t, cluster)
	if dead := cluster.MessageCount("%DLQ%billing"); dead != 1 || len(charged) != 1 || <-charged != "A-17" {
		t.Errorf("%d dead letters, want 1, and a charge for A-17 alone", dead)
	}
}

func catchUp(t *testing.T, cluster *embedded.Cluster) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := cluster.WaitCaughtUp(ctx, "billing", "orders"); err != nil {
		t.Fatal(err)
	}
}

func startBilling(t *testing.T, cluster *embedded.Cluster, charge func(context.Context, string) error) {
	stopped := make(chan error)
	go func() { stopped <- bill(t.Context(), connect.Config{NameServers: cluster.NameServers()}, charge) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

func publish(t *testing.T, cluster *embedded.Cluster, body string) {
	t.Helper()
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...), producer.WithTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close(t.Context())
	if _, err := p.Send(t.Context(), &producer.Message{Topic: "orders", Body: []byte(body)}); err != nil {
		t.Fatal(err)
	}
}
