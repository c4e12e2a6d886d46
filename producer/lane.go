package producer

import (
	"slices"
	"time"

	"github.com/liftoff/liftoff/route"
)

const (
	// Larger batches are no faster, spread unevenly, and time out at a slow broker.
	maxBatchMessages = 1024
	maxBatchBytes    = 256 << 10
	// smallBatchesFor is how long a topic's batches stay small after a refusal.
	smallBatchesFor = 30 * time.Second
)

func (c *config) batchBytes() int { return min(maxBatchBytes, c.maxMessageSize) }

// lane is a line of a topic's messages that wait for a request. A pinned lane
// holds those of one queue, in order. A free lane holds messages that can be
// batched together, and gets a queue for each request that is cut from it.
type lane struct {
	laneKey
	topic    *topic
	waiting  list[envelope]
	turn     node[lane] // among the woken or the blocked
	inFlight int        // requests; at most one of an ordered lane
	retired  bool       // its queue has left the route
	strand   strand
}

type laneKey struct {
	queue route.Queue // of a pinned lane
	avoid string      // the broker at which a free lane's messages have just failed
	class class       // of a pinned lane, only oneway
	// urgent keeps blocking calls, whose budgets are short, from waiting behind
	// a backlog of async messages.
	urgent bool
}

func (k laneKey) pinned() bool  { return k.queue.Broker != "" }
func (k laneKey) ordered() bool { return k.pinned() && !k.class.oneway }

func pinnedKey(v *envelope, q route.Queue) laneKey {
	return laneKey{queue: q, class: class{oneway: v.class.oneway}}
}

func (t *topic) pinnedLane(v *envelope, q route.Queue) *lane { return t.lane(pinnedKey(v, q)) }

func (t *topic) freeLane(v *envelope, avoid string) *lane {
	if l := t.recent; l != nil && l.class == v.class && l.urgent == v.mode.blocks() && l.avoid == avoid {
		return l
	}
	t.recent = t.lane(laneKey{avoid: avoid, class: v.class, urgent: v.mode.blocks()})
	return t.recent
}

func (t *topic) lane(key laneKey) *lane {
	l := t.lanes[key]
	if l == nil {
		l = &lane{laneKey: key, topic: t}
		t.lanes[key] = l
	}
	return l
}

func (l *lane) ready() bool { return l.waiting.len > 0 && (l.inFlight == 0 || !l.ordered()) }

// enqueue moves v to the end of l.
func (e *engine) enqueue(v *envelope, l *lane) {
	if l.ordered() {
		v.strand = &l.strand
	}
	v.waiting.leave()
	l.waiting.pushBack(&v.waiting, v)
	e.wake(l)
}

// putBack returns envelopes, in their order, to the head of l.
func (e *engine) putBack(envelopes []*envelope, l *lane) {
	for _, v := range slices.Backward(envelopes) {
		l.waiting.pushFront(&v.waiting, v)
	}
	e.wake(l)
}

func (e *engine) wake(l *lane) {
	if !l.turn.listed() && l.ready() {
		e.woken.pushBack(&l.turn, l)
	}
}

// cut takes the messages of one request from the head of l, and of async ones no
// more than room. With rested, it leaves those that are still backing off.
func (e *engine) cut(l *lane, room int, rested bool) (envelopes []*envelope, size int) {
	head, most := l.waiting.first().class, 1
	if head.shape == batchable {
		most = min(l.waiting.len, maxBatchMessages)
	}
	envelopes = make([]*envelope, 0, most)
	for v := range l.waiting.all() {
		if len(envelopes) > 0 {
			fits := len(envelopes) < most && size+len(v.data) <= l.topic.batchBytes && (room > 0 || v.mode.blocks())
			if !fits || v.class != head || v.turn.afterGap() || rested && e.resting(v) {
				break
			}
		}
		if !v.mode.blocks() {
			room--
		}
		v.waiting.leave()
		envelopes, size = append(envelopes, v), size+len(v.data)
	}
	return envelopes, size
}

func (e *engine) resting(v *envelope) bool { return v.attempts > 0 && e.now.Before(v.notBefore) }
