package route

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Picker places one topic's messages on its queues. It is not safe for
// concurrent use, and has no queues before the first [Picker.Update].
//
// Deprecated: The producer no longer uses it. To choose a queue yourself, give a
// message a Queue or a Select; [KeyHash.Index] says where a key goes.
type Picker struct {
	hash  KeyHash
	grace time.Duration
	route *Route

	keyed    []Queue             // the route's queues and those of vanished brokers
	vanished map[string]vanished // by broker name

	loads  []int64 // messages given to each of the route's queues
	level  int64   // the load that every usable queue has reached
	slack  int64   // how far behind level a queue can be and still catch up
	cursor int
}

// vanished is a broker that has left the route and still holds its keys.
type vanished struct {
	addr  string
	until time.Time
}

// NewPicker returns a picker that places keys by hash. A broker that vanishes
// from the route, or whose slave acts for it, keeps its keys for grace.
//
// Deprecated: See [Picker].
func NewPicker(hash KeyHash, grace time.Duration) *Picker {
	return &Picker{hash: hash, grace: grace, route: &Route{}, vanished: make(map[string]vanished)}
}

// Update gives the picker the current route and time, and reports whether its
// queues may have changed.
func (p *Picker) Update(r *Route, now time.Time) bool {
	before := len(p.vanished)
	maps.DeleteFunc(p.vanished, func(broker string, v vanished) bool {
		return !r.lacks(broker, v.addr) || !now.Before(v.until)
	})
	if r == p.route && len(p.vanished) == before {
		return false
	}
	for broker, addr := range p.route.Masters {
		if _, already := p.vanished[broker]; !already && r.lacks(broker, addr) && p.grace > 0 {
			p.vanished[broker] = vanished{addr: addr, until: now.Add(p.grace)}
		}
	}
	p.keyed = p.withVanished(r.Queues)
	if !slices.Equal(r.Queues, p.route.Queues) {
		p.loads, p.level, p.cursor = make([]int64, len(r.Queues)), 0, 0
		if len(r.Queues) > 0 { // producers that send once must not all choose one queue
			p.cursor = rand.IntN(len(r.Queues))
		}
	}
	p.route = r
	return true
}

// lacks reports whether the broker that had its master at addr is away. A slave that
// acts for its master is listed as the master, at its own address and read-only.
func (r *Route) lacks(broker, addr string) bool {
	now := r.Masters[broker]
	return now == "" || now != addr && !slices.ContainsFunc(r.Queues, func(q Queue) bool { return q.Broker == broker })
}

func (p *Picker) withVanished(queues []Queue) []Queue {
	held := maps.Clone(p.vanished)
	for _, q := range queues {
		delete(held, q.Broker) // orderTopicConf lists a broker even while it is away
	}
	if len(held) == 0 {
		return queues
	}
	all := slices.DeleteFunc(slices.Clone(p.keyed), func(q Queue) bool { return held[q.Broker].addr == "" })
	all = append(all, queues...)
	slices.SortStableFunc(all, func(a, b Queue) int { return cmp.Compare(a.Broker, b.Broker) })
	return all
}

// Addr returns the address of a broker of the route, the last known address of
// one that still holds keys, or "".
func (p *Picker) Addr(broker string) string {
	return cmp.Or(p.vanished[broker].addr, p.route.Masters[broker])
}

// Missing reports whether a broker has lately vanished from the route.
func (p *Picker) Missing() bool { return len(p.vanished) > 0 }

// Has reports whether a message can be pinned to q.
func (p *Picker) Has(q Queue) bool { return slices.Contains(p.keyed, q) }

// ForKey returns the queue of a sharding key, or false if there is no queue.
func (p *Picker) ForKey(key string) (Queue, bool) {
	if len(p.keyed) == 0 {
		return Queue{}, false
	}
	return p.keyed[p.hash.Index(key, len(p.keyed))], true
}

// Next returns the index, in the route's queues, of the usable queue that has
// had the fewest messages, or false if none is usable. Counting messages rather
// than turns keeps shares equal when batches differ in size.
func (p *Picker) Next(usable func(index int) bool) (int, bool) {
	best := -1
	for n := range p.loads {
		i := (p.cursor + n) % len(p.loads)
		if best >= 0 && p.loads[i] >= p.loads[best] || !usable(i) {
			continue
		}
		if best = i; p.loads[i] <= p.level {
			break
		}
	}
	return best, best >= 0
}

// Count records that the queue which [Picker.Next] gave got n messages.
func (p *Picker) Count(index, n int) {
	// A queue that was skipped makes up for a few batches, not for an outage.
	const batches = 4
	p.slack = max(batches*int64(n), p.slack*15/16)
	p.level = max(p.level, p.loads[index])
	p.loads[index] = max(p.loads[index], p.level-p.slack) + int64(n)
	p.cursor = index + 1
}
