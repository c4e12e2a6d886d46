package simulation_test

import (
	"context"
	"testing"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/internal/ledger"
	"github.com/liftoff/liftoff/test/internal/workload"
)

// think is the longest pause of a sender, which gives a seed some 400 messages.
const think = 2500 * ms

// world is a cluster and an application on one network, inside a bubble.
type world struct {
	t       *testing.T
	plan    plan
	history *history
	network *embedded.Network
	machine *embedded.Machine
	cluster *embedded.Cluster
	app     *workload.App
	queues  map[string][]route.Queue // of each topic, before any fault
}

// newWorld returns a world whose producer has sent to every broker of every topic.
func newWorld(t *testing.T, plan plan) *world {
	w := &world{t: t, plan: plan, history: newHistory(), network: embedded.NewNetwork(), queues: make(map[string][]route.Queue)}
	w.machine = w.network.NewMachine()
	w.cluster = embedded.StartForTest(t, embedded.WithNetwork(w.network), embedded.WithBrokers(3),
		embedded.WithNameServers(plan.nameServers), embedded.WithBrokerOptions(broker.WithVersion(plan.version)))
	for _, addr := range w.cluster.NameServers() {
		w.machine.Link(addr).SetLatency(plan.latency)
	}
	for _, b := range w.cluster.Brokers() {
		w.machine.Link(b.Addr()).SetLatency(plan.latencyOf(b))
	}

	p, err := producer.New(append(plan.producerOptions(), producer.WithNameServers(w.cluster.NameServers()...),
		producer.WithDialer(w.machine.Dial), producer.WithLogger(w.history.logger()))...)
	w.check(err)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	w.app = &workload.App{Producer: p, Ledger: new(ledger.Ledger), Think: think}
	for _, topic := range plan.topics() {
		w.addTopic(topic)
	}
	time.Sleep(time.Second)
	return w
}

func (w *world) addTopic(topic topic) {
	var choices []route.Queue
	for _, name := range topic.brokers {
		w.check(w.cluster.Broker(name).CreateTopic(topic.name, queuesPerBroker))
		for id := range lastingQueues {
			choices = append(choices, route.Queue{Topic: topic.name, Broker: name, ID: id})
		}
	}
	w.app.Topics = append(w.app.Topics, choices)

	queues, err := w.app.Producer.Queues(w.t.Context(), topic.name)
	w.check(err)
	w.queues[topic.name] = queues
	for _, name := range topic.brokers {
		w.sendTo(route.Queue{Topic: topic.name, Broker: name})
	}
}

// check fails the seed when the simulation itself cannot go on.
func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// nudge sends b a message, so that a fault that only shows in use begins now.
func (w *world) nudge(b *broker.Server) {
	w.sendTo(route.Queue{Topic: b.Topics()[0], Broker: b.Name()})
}

func (w *world) sendTo(queue route.Queue) {
	book := w.app.Ledger
	e := book.Open(&ledger.Entry{Mode: producer.ModeAsync, Topic: queue.Topic, Queue: &queue})
	err := w.app.Producer.SendAsync(w.t.Context(), e.Message(), func(result producer.Result, err error) { book.CalledBack(e, result, err) })
	if err != nil {
		book.Returned(e, producer.Result{}, err)
	}
}

// close returns when the brokers have stored all that was on its way to them.
func (w *world) close() {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Hour)
	defer cancel()
	w.app.Ledger.NoteUntold(w.app.Producer.Close(ctx))
	w.check(ctx.Err())
	time.Sleep(time.Second)
}
