package simulation_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/internal/workload"
)

const (
	// stormLength is the time within which a seed's faults begin.
	stormLength = 30 * time.Second
	// anyNumber is the cost of a fault that can use up every retry.
	anyNumber = 1000
)

// fault is something that goes wrong for a while, with what it excuses.
type fault struct {
	name string
	// begin starts the fault, and returns what ends it, or nil if it is over at once.
	begin func() (end func())

	// cost is how many of one message's retries it can take.
	cost int
	// lingers is how long its effects may last, beyond its end and the comeback.
	lingers time.Duration
	// final is set if it gives a message an error that is not retried.
	final bool
	// rerouted is set if it changes a route, and remaps if that moves keys.
	rerouted, remaps bool
	// unlists is set if it takes a broker out of the routes.
	unlists bool
	// forgets is set if a nameserver's routes are incomplete as it ends.
	forgets bool

	broker   string // empty for a nameserver
	from, to time.Time
}

// sabotage plays the seed's faults, each beside the others, and returns when the
// last has ended.
func (w *world) sabotage(d workload.Dice) storm {
	faults := make(storm, w.plan.faults)
	var playing sync.WaitGroup
	for i := range faults {
		f, target := w.drawFault(d)
		after, lasts := d.UpTo(stormLength), d.UpTo(workload.Pick(d, 300*ms, 2*time.Second, 6*time.Second, 15*time.Second))
		playing.Go(func() {
			time.Sleep(after)
			w.history.note("%s %s", target, f.name)
			f.from = time.Now()
			if end := f.begin(); end != nil {
				time.Sleep(lasts)
				end()
				w.history.note("%s no longer %s", target, f.name)
			}
			f.to = time.Now()
			faults[i] = f
		})
	}
	playing.Wait()
	return faults
}

func (w *world) drawFault(d workload.Dice) (f fault, target string) {
	if !w.plan.strangers && d.OneIn(6) {
		i := d.IntN(w.plan.nameServers)
		return workload.Pick(d, w.nameServerFaults(w.cluster.NameServer(i))...), fmt.Sprint("nameserver ", i)
	}
	b := workload.Pick(d, w.cluster.Brokers()...)
	family := workload.Pick(d, w.processFaults, w.answerFaults, w.linkFaults, w.routeFaults)
	f = workload.Pick(d, family(d, b)...)
	if f.unlists && w.plan.strangers {
		return w.drawFault(d)
	}
	f.broker = b.Name()
	return f, b.Name()
}

// until returns the begin of a fault that start begins and end ends.
func until(start, end func()) func() func() {
	return func() func() {
		start()
		return end
	}
}

// restart returns what restarts a server. It reports with Error, since faults
// have goroutines of their own.
func (w *world) restart(server interface{ Restart() error }) func() {
	return func() { w.report(server.Restart()) }
}

func (w *world) report(err error) {
	if err != nil {
		w.t.Error(err)
	}
}

func (w *world) processFaults(_ workload.Dice, b *broker.Server) []fault {
	return []fault{
		{name: "is dead", cost: 2, begin: until(b.Kill, w.restart(b))},
		{name: "is stopped", cost: 2, rerouted: true, unlists: true, begin: until(b.Stop, w.restart(b))},
		{name: "is frozen", cost: anyNumber, begin: until(b.Freeze, b.Thaw)},
		{name: "serves no new connection", cost: anyNumber, begin: until(b.PauseAccepting, b.ResumeAccepting)},
	}
}

func (w *world) answerFaults(d workload.Dice, b *broker.Server) []fault {
	injecting := func(injected broker.Fault) func() func() {
		return until(func() { b.Inject(injected); w.nudge(b) }, b.ClearFaults)
	}
	refusal := workload.Pick(d, broker.SystemBusy, broker.ServiceNotAvailable, broker.FlowControl, broker.GoAway)
	final := workload.Pick(d, broker.MessageIllegal, broker.SlaveNotAvailable)
	delay := d.UpTo(workload.Pick(d, 500*ms, 5*time.Second))
	return []fault{
		{name: "answers " + refusal.String(), begin: injecting(broker.Answer(refusal))},
		{name: "answers all requests " + refusal.String(), begin: injecting(broker.Answer(refusal).On(broker.AllRequests))},
		{name: "answers SYSTEM_ERROR", cost: anyNumber, begin: injecting(broker.Answer(broker.SystemError))},
		{name: "answers " + final.String(), final: true, begin: injecting(broker.Answer(final))},
		{name: fmt.Sprint("answers late by ", delay), cost: anyNumber, lingers: delay, begin: injecting(broker.Latency(delay))},
		{name: "loses a reply", cost: 1, lingers: resend - comeback, begin: injecting(broker.LoseReply().Times(1))},
		{name: "loses a connection", cost: 1, begin: injecting(broker.LoseConnection().Times(1))},
		{name: "reorders requests", begin: injecting(broker.Reorder())},
	}
}

func (w *world) linkFaults(d workload.Dice, b *broker.Server) []fault {
	// onLink looks the link up as the fault begins, since b may have moved by then.
	onLink := func(start, end func(*embedded.Link)) func() func() {
		return func() func() {
			link := w.machine.Link(b.Addr())
			start(link)
			if end == nil {
				return nil
			}
			return func() { end(link) }
		}
	}
	jitter := d.UpTo(time.Second)
	return []fault{
		{name: "is out of reach", cost: anyNumber, begin: onLink((*embedded.Link).Partition, (*embedded.Link).Heal)},
		{name: "has its connections reset", cost: 1, begin: onLink((*embedded.Link).Disconnect, nil)},
		{name: "has its connections go silent", cost: 1, lingers: failover + resend - comeback, begin: onLink(func(l *embedded.Link) { l.Silence(); w.nudge(b) }, nil)},
		{name: "is behind a port that hangs up", cost: 1, begin: onLink(func(l *embedded.Link) { l.HangUp(); l.Disconnect() }, (*embedded.Link).Heal)},
		{name: fmt.Sprint("has a jitter of ", jitter), cost: anyNumber, lingers: 2 * jitter, begin: onLink(
			func(l *embedded.Link) { l.SetJitter(jitter) }, func(l *embedded.Link) { l.SetJitter(0) })},
		{name: "has a link of 8 KiB/s", cost: anyNumber, begin: onLink(
			func(l *embedded.Link) { l.SetBandwidth(8 << 10) }, func(l *embedded.Link) { l.SetBandwidth(0) })},
	}
}

func (w *world) routeFaults(d workload.Dice, b *broker.Server) []fault {
	topic, queues := workload.Pick(d, b.Topics()...), workload.Pick(d, lastingQueues, 2*queuesPerBroker)
	addr := fmt.Sprintf("127.2.%d.%d:10911", d.IntN(256), d.IntN(256))
	return []fault{
		{name: "moves to " + addr, cost: 1, rerouted: true, begin: until(func() { w.move(b, addr) }, nil)},
		{name: fmt.Sprintf("has %d queues of %s", queues, topic), rerouted: true, remaps: true, begin: until(
			func() { w.resize(b, topic, queues) }, nil)},
		{name: "is read-only", rerouted: true, remaps: true, begin: until(func() { b.SetReadOnly(true) }, func() { b.SetReadOnly(false) })},
		{name: "is out of the routes", cost: 1, rerouted: true, unlists: true, begin: until(b.Unregister, w.restart(b))},
	}
}

func (w *world) resize(b *broker.Server, topic string, queues int) {
	w.report(b.CreateTopic(topic, queues))
	for id := queues; id < 2*queuesPerBroker; id++ {
		w.app.Ledger.NoteRemoved(route.Queue{Topic: topic, Broker: b.Name(), ID: id})
	}
}

func (w *world) move(b *broker.Server, addr string) {
	vacated := b.Addr()
	w.machine.Link(addr).SetLatency(w.plan.latencyOf(b))
	w.report(b.RestartAt(addr))
	if w.plan.strangers {
		w.history.note("another cluster's broker takes %s", vacated)
		embedded.StartForTest(w.t, embedded.WithNetwork(w.network), embedded.WithBrokerOptions(broker.WithAddr(vacated)))
	}
}

func (w *world) nameServerFaults(ns *nameserver.Server) []fault {
	link := w.machine.Link(ns.Addr())
	return []fault{
		{name: "is dead", forgets: true, begin: until(ns.Kill, w.restart(ns))},
		// A freeze would also reorder the brokers' registrations, and so falsify routes.
		{name: "answers no look-up", begin: until(func() { ns.Inject(nameserver.LoseReply()) }, ns.ClearFaults)},
		{name: "is out of reach", begin: until(link.Partition, link.Heal)},
		{name: "has its connections go silent", lingers: routeRefresh, begin: until(link.Silence, nil)},
		{name: "is busy", begin: until(func() { ns.Inject(nameserver.Answer(nameserver.SystemBusy)) }, ns.ClearFaults)},
	}
}
