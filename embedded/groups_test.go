package embedded_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// member makes the requests of a consumer of the group "billing" one by one, to
// one broker, so that a test decides when an offset is saved.
type member struct {
	t    *testing.T
	conn *remoting.Conn
}

func connectTo(t *testing.T, b *broker.Server) member {
	return connectFrom(t, remoting.ClientConfig{Config: remoting.Config{Transport: remoting.Standard}}, b)
}

func connectFrom(t *testing.T, config remoting.ClientConfig, b *broker.Server) member {
	pool := remoting.NewClient(config)
	t.Cleanup(func() { pool.Close() })
	conn, err := pool.Conn(t.Context(), remoting.Endpoint{Addr: b.Addr()})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return member{t, conn}
}

func (m member) ask(code int, fields remoting.Fields, body []byte) {
	m.t.Helper()
	NewWithT(m.t).Expect(m.conn.Call(m.t.Context(), &remoting.Frame{Code: code, Fields: fields, Body: body})).To(HaveField("Code", protocol.Success))
}

func (m member) join(filter string) {
	consumer := protocol.ConsumerData{Group: "billing", Subscriptions: []protocol.Subscription{{Topic: "orders", Expression: filter}}}
	m.ask(protocol.Heartbeat, nil, protocol.HeartbeatBody{ClientID: "c", Consumers: []protocol.ConsumerData{consumer}}.Encode())
}

func (m member) send(topic, tag string) {
	properties := protocol.EncodeProperties(map[string]string{protocol.PropTags: tag})
	m.ask(protocol.SendMessageV2, protocol.SendRequest{Group: "shop", Topic: topic, Properties: properties}.Fields(), []byte("A-17"))
}

func (m member) save(topic, offset string) {
	m.ask(protocol.UpdateConsumerOffset, remoting.Fields{
		{Key: "consumerGroup", Value: "billing"},
		{Key: "topic", Value: topic},
		{Key: "queueId", Value: "0"},
		{Key: "commitOffset", Value: offset},
	}, nil)
}

// caughtUpNow waits for no time at all.
func caughtUpNow(cluster *embedded.Cluster, topic string) error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return cluster.WaitCaughtUp(ctx, "billing", topic)
}

func TestAGroupShowsItsMembersAndOffsetsOnEveryBroker(t *testing.T) {
	cluster := embedded.StartForTest(t, embedded.WithBrokers(2), embedded.WithTopic("orders", 1))
	for _, b := range cluster.Brokers() {
		m := connectTo(t, b)
		m.join("*")
		for range 3 {
			m.send("orders", "paid")
		}
	}
	connectTo(t, cluster.Broker("broker-a")).save("orders", "1")

	offsets := []broker.GroupOffset{
		{Topic: "orders", Broker: "broker-a", Saved: 1, End: 3, Lag: 2},
		{Topic: "orders", Broker: "broker-b", Saved: -1, End: 3, Lag: 3},
	}
	g := NewWithT(t)
	g.Expect(cluster.Offsets("billing", "orders")).To(Equal(offsets))
	g.Expect(cluster.Groups()).To(Equal([]broker.Group{{Name: "billing", Members: []string{"c"}, Offsets: offsets}}))
}

func TestAGroupHasCaughtUpOnceItsTopicAndItsRetriesAreRead(t *testing.T) {
	g := NewWithT(t)
	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 1))
	g.Expect(caughtUpNow(cluster, "odrers")).To(MatchError(ContainSubstring(`there is no topic "odrers"`)))

	m := connectTo(t, cluster.Broker("broker-a"))
	m.send("orders", "paid")
	g.Expect(caughtUpNow(cluster, "orders")).To(And(
		MatchError(context.Canceled), MatchError(ContainSubstring(`lag is 1 in queue 0 of topic "orders" on broker-a`))))

	m.join("*")
	m.send("%RETRY%billing", "paid")
	m.save("orders", "1")
	g.Expect(caughtUpNow(cluster, "orders")).To(MatchError(ContainSubstring("%RETRY%billing")))
	m.save("%RETRY%billing", "1")
	g.Expect(caughtUpNow(cluster, "orders")).To(Succeed())
}

func TestTheWaitForAGroupTakesVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, network := NewWithT(t), embedded.NewNetwork()
		cluster := embedded.StartForTest(t, embedded.WithNetwork(network), embedded.WithTopic("orders", 1))
		m := connectFrom(t, remoting.ClientConfig{Dial: network.NewMachine().Dial}, cluster.Broker("broker-a"))
		m.join("*")
		m.send("orders", "paid")
		timer := protocol.SendRequest{Topic: "orders", Properties: protocol.EncodeProperties(map[string]string{protocol.PropDelaySeconds: "60"})}
		m.ask(protocol.SendMessageV2, timer.Fields(), []byte("later"))

		began := time.Now()
		time.AfterFunc(5*time.Second, func() { m.save("orders", "1") })
		g.Expect(cluster.WaitCaughtUp(t.Context(), "billing", "orders")).To(Succeed())
		g.Expect(time.Since(began)).To(BeNumerically("~", 5*time.Second, 2*time.Millisecond))

		g.Expect(cluster.DelayedMessages("orders")).To(ConsistOf(HaveField("DueAt", BeTemporally("==", began.Add(time.Minute)))))
		time.Sleep(time.Minute)
		g.Expect(cluster.DelayedMessages("orders")).To(BeEmpty())
		g.Expect(caughtUpNow(cluster, "orders")).To(MatchError(ContainSubstring("lag is 1")))
	})
}

func TestAGroupIsNotBehindOnMessagesThatItFiltersOut(t *testing.T) {
	g := NewWithT(t)
	cluster := embedded.StartForTest(t, embedded.WithTopic("orders", 1))
	m := connectTo(t, cluster.Broker("broker-a"))
	m.join("paid")
	m.send("orders", "placed")
	g.Expect(caughtUpNow(cluster, "orders")).To(Succeed())
	m.send("orders", "paid")
	g.Expect(cluster.Offsets("billing", "orders")).To(ConsistOf(HaveField("Lag", int64(2))))
}
