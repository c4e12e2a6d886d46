package docs_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// The README quotes this file.

func placeOrder(ctx context.Context, nameServers ...string) error {
	p, err := producer.New(producer.WithNameServers(nameServers...))
	if err != nil {
		return err
	}
	defer p.Close(ctx) // an app makes one producer, and closes it when it exits

	result, err := p.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("one tea")})
	if err != nil {
		return err
	}
	fmt.Println("stored as", result.ID)
	return nil
}

func TestOrderSurvivesADeadBroker(t *testing.T) {
	g := NewWithT(t)
	cluster := embedded.StartForTest(t, embedded.WithBrokers(2))
	cluster.Broker("broker-a").Kill()

	g.Expect(placeOrder(t.Context(), cluster.NameServers()...)).To(Succeed())

	g.Expect(cluster.Messages("orders")).To(HaveLen(1))
}
