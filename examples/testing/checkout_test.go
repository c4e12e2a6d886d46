package checkout

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestAnOrderIsAnnounced(t *testing.T) {
	t.Parallel()
	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 4))
	shop := openShop(t, cluster.NameServers())

	place(t, shop, "A-17")

	messages, err := cluster.WaitMessages(t.Context(), "orders", 1)
	if err != nil {
		t.Fatal(err)
	}
	if m := messages[0]; m.Tag != "placed" || string(m.Body) != "A-17" {
		t.Errorf("got %s %s, want placed A-17", m.Tag, m.Body)
	}
}

func TestAReminderComesAfterTwoHours(t *testing.T) {
	t.Parallel()
	cluster := embedded.StartForTest(t)
	place(t, openShop(t, cluster.NameServers()), "A-17")

	cluster.Advance(time.Hour)
	if n := cluster.MessageCount("reminders"); n != 0 {
		t.Errorf("%d reminders after one hour, want none", n)
	}
	cluster.Advance(time.Hour)
	if n := cluster.MessageCount("reminders"); n != 1 {
		t.Errorf("%d reminders after two hours, want 1", n)
	}
}

func TestAnOrderSurvivesFailingBrokers(t *testing.T) {
	t.Parallel()
	cluster := embedded.StartForTest(t, embedded.WithBrokers(2))
	cluster.Broker("broker-a").Kill()
	cluster.Broker("broker-b").Inject(broker.Answer(broker.SystemBusy).Times(2))

	place(t, openShop(t, cluster.NameServers()), "A-17")

	if n := cluster.MessageCount("orders"); n != 1 {
		t.Errorf("%d orders, want 1", n)
	}
}

func TestARefusedOrderGetsNoReminder(t *testing.T) {
	t.Parallel()
	cluster := embedded.StartForTest(t)
	cluster.Broker("broker-a").Inject(broker.Answer(broker.MessageIllegal).Times(1))

	if err := openShop(t, cluster.NameServers()).Place(t.Context(), "A-17"); err == nil {
		t.Error("the order was placed, want an error")
	}
	cluster.Advance(paymentWindow)
	if n := cluster.MessageCount("reminders"); n != 0 {
		t.Errorf("%d reminders, want none", n)
	}
}

func TestOrdersResumeAfterAnOutage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		network := embedded.NewNetwork()
		cluster := embedded.StartForTest(t, embedded.WithNetwork(network))
		app := network.NewMachine()
		shop := openShop(t, cluster.NameServers(), producer.WithDialer(app.Dial))

		link := app.Link(cluster.Broker("broker-a").Addr())
		link.Partition()
		if err := shop.Place(t.Context(), "A-17"); err == nil {
			t.Error("the order was placed, want an error")
		}
		time.Sleep(2 * time.Minute)
		link.Heal()

		place(t, shop, "A-18")
	})
}

func openShop(t *testing.T, nameServers []string, options ...producer.Option) *Shop {
	t.Helper()
	shop, err := Open(nameServers, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := shop.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return shop
}

func place(t *testing.T, shop *Shop, orderID string) {
	t.Helper()
	if err := shop.Place(t.Context(), orderID); err != nil {
		t.Fatal(err)
	}
}
