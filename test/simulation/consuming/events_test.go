package consuming_test

import (
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
)

const maxMembers, maxBrokers = 4, 4

// happen starts one event. Faults end by themselves, and so overlap those that follow.
func (w *world) happen(dice *rand.Rand) {
	if len(w.members) == 0 {
		w.join()
		return
	}
	m, b := pick(dice, w.members...), pick(dice, w.cluster.Brokers()...)
	length := pick(dice, 100*time.Millisecond, 2*time.Second, 8*time.Second, 8*time.Second, 70*time.Second)
	kinds := 6
	if w.plan.Rough {
		kinds = 14
	}
	switch dice.IntN(kinds) {
	case 0, 1:
		if len(w.members) < maxMembers && !w.plan.Lone {
			w.join()
		}
	case 2, 3:
		w.remove(m, "leaves")
		if w.plan.Lone {
			<-m.stopped
		}
	case 4:
		w.during(min(length, 8*time.Second), m.name+" is paused", m.Pause, m.Resume)
	case 5:
		if len(w.cluster.Brokers()) < maxBrokers && dice.IntN(3) == 0 {
			w.Expect(w.cluster.AddBroker()).Error().NotTo(HaveOccurred())
			w.audit.note("a broker is added")
		}
	case 6:
		w.crash(m, "is killed", (*embedded.Link).Disconnect)
	case 7:
		w.crash(m, "loses its host", (*embedded.Link).Silence)
	case 8:
		links := w.links(m)
		w.during(length, m.name+" is cut off", forAll(links, (*embedded.Link).Partition), forAll(links, (*embedded.Link).Heal))
	case 9:
		link := m.machine.Link(b.Addr())
		w.during(length, m.name+" is cut off from "+b.Name(), link.Partition, link.Heal)
	case 10:
		w.during(0, m.name+"'s connections to "+b.Name()+" fall silent", m.machine.Link(b.Addr()).Silence, func() {})
	case 11:
		w.during(length, b.Name()+" is down", pick(dice, b.Kill, b.Stop), func() { _ = b.Restart() })
	case 12:
		w.during(length, b.Name()+" is frozen", b.Freeze, b.Thaw)
	default:
		fault := pick(dice, broker.LoseReply(), broker.LoseConnection(), broker.Answer(broker.SystemBusy), broker.Latency(4*time.Second), broker.Reorder())
		w.during(length, b.Name()+" misbehaves", func() { b.Inject(fault.On(broker.AllRequests)) }, b.ClearFaults)
	}
}

func (w *world) remove(m *member, how string) {
	w.audit.note("%s %s", m.name, how)
	w.members = slices.DeleteFunc(w.members, func(other *member) bool { return other == m })
	m.stop()
}

func (w *world) crash(m *member, how string, cut func(*embedded.Link)) {
	m.crashed.Store(true)
	forAll(w.links(m), cut)()
	w.remove(m, how)
}

func (w *world) during(length time.Duration, what string, begin, end func()) {
	w.audit.note("%s for %v", what, length)
	begin()
	w.faults.Go(func() {
		time.Sleep(length)
		end()
	})
}

func forAll(links []*embedded.Link, do func(*embedded.Link)) func() {
	return func() {
		for _, link := range links {
			do(link)
		}
	}
}
