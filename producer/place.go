package producer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/liftoff/liftoff/route"
)

// hold keeps a sharding key on its queue while it has messages pending. It is made
// only when the route changes, since the hash does as much until then.
type hold struct {
	lane    *lane
	pending int
	// parked are later messages of a key whose queue has left the route. They
	// follow the key to a new one when the pending ones have finished.
	parked list[envelope]
}

// selection is a call to a message's Select that had to wait for the route. It is
// apart from the envelope, which may finish meanwhile.
type selection struct {
	choose func([]route.Queue) (route.Queue, error)
	made   bool
	queue  route.Queue
	err    error
}

// place puts v, whose topic has a route, in its lane, or fails it. It returns
// false, having changed nothing, if v must wait.
func (e *engine) place(v *envelope) bool {
	switch {
	case v.key != "":
		return e.placeByKey(v)
	case v.selection != nil:
		return e.placeSelected(v)
	case v.queue.Broker != "":
		return e.placeOnQueue(v)
	default:
		e.enqueue(v, v.topic.freeLane(v, ""))
		return true
	}
}

// placeWaiting places a topic's waiting messages, as far as their order allows.
func (e *engine) placeWaiting(t *topic) {
	inOrder := true
	for v := range t.unplaced.all() {
		if inOrder || !v.pinned() {
			inOrder = e.place(v) && inOrder
		}
	}
}

func (e *engine) placeByKey(v *envelope) bool {
	t := v.topic
	h := t.keys[v.key]
	if h == nil || v.class.oneway {
		q, ok := t.picker.ForKey(v.key)
		if ok {
			e.enqueue(v, t.pinnedLane(v, q))
		}
		return ok
	}
	if h.lane.retired || h.parked.len > 0 {
		v.strand = &h.lane.strand
		v.waiting.leave()
		h.parked.pushBack(&v.waiting, v)
		return true
	}
	v.hold = h
	h.pending++
	e.enqueue(v, h.lane)
	return true
}

// holdKeys gives each of t's pending keyed messages a hold, unless it has one.
func (e *engine) holdKeys(t *topic) {
	holdOn := func(l *lane, v *envelope) {
		if v == nil || v.key == "" || v.hold != nil || !l.ordered() {
			return
		}
		if t.keys[v.key] == nil {
			t.keys[v.key] = &hold{lane: l}
		}
		v.hold = t.keys[v.key]
		v.hold.pending++
	}
	for r := range e.requests.all() {
		if r.lane.topic == t {
			for _, v := range r.envelopes {
				holdOn(r.lane, v)
			}
		}
	}
	for _, l := range t.lanes {
		for v := range l.waiting.all() {
			holdOn(l, v)
		}
	}
}

// releaseKey follows the end of a message that had a hold.
func (e *engine) releaseKey(v *envelope) {
	t, h := v.topic, v.hold
	if h.pending--; h.pending > 0 {
		return
	}
	delete(t.keys, v.key)
	if h.parked.len == 0 {
		return
	}
	for _, parked := range slices.Backward(slices.Collect(h.parked.all())) {
		parked.waiting.leave()
		t.unplaced.pushFront(&parked.waiting, parked)
	}
	e.inbox.post(func() { e.placeWaiting(t) }) // not now: the caller may be walking a list
}

func (e *engine) placeOnQueue(v *envelope) bool {
	t := v.topic
	l := t.lanes[pinnedKey(v, v.queue)]
	switch {
	case l != nil && !l.retired:
		e.enqueue(v, l)
	case t.picker.Has(v.queue):
		e.enqueue(v, t.pinnedLane(v, v.queue))
	case t.lookedAt.Before(v.start): // the queue may be newer than our route
		return false
	default:
		e.fail(v, fmt.Errorf("%w: the route has no queue %d on the broker %.140q", ErrNoRoute, v.queue.ID, v.queue.Broker))
	}
	return true
}

func (e *engine) placeSelected(v *envelope) bool {
	switch s := v.selection; {
	case !s.made:
		e.startSelecting(v.topic)
		return false
	case s.err != nil:
		e.fail(v, s.err)
		return true
	default:
		v.queue = s.queue
		return e.placeOnQueue(v)
	}
}

// startSelecting calls the Select of each waiting message, in order, on one
// goroutine. Nothing waits for that to end, since it runs the user's code.
func (e *engine) startSelecting(t *topic) {
	queues := t.route.Queues
	if t.selecting || len(queues) == 0 {
		return
	}
	var selections []*selection
	for v := range t.unplaced.all() {
		if v.selection != nil && !v.selection.made {
			selections = append(selections, v.selection)
		}
	}
	t.selecting = true
	go func() {
		for _, s := range selections {
			s.queue, s.err = selectQueue(s.choose, queues)
		}
		e.inbox.post(func() {
			for _, s := range selections {
				s.made = true
			}
			t.selecting = false
			e.placeWaiting(t)
		})
	}()
}

func selectQueue(choose func([]route.Queue) (route.Queue, error), queues []route.Queue) (route.Queue, error) {
	q, err := choose(queues)
	switch {
	case err != nil:
		return route.Queue{}, fmt.Errorf("selecting a queue: %w", err)
	case q.Broker == "":
		return route.Queue{}, invalid("Select", errors.New("it returned a queue without a Broker"))
	default:
		q.Topic = queues[0].Topic
		return q, nil
	}
}
