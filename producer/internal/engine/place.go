package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/liftoff/liftoff/producer/internal/batch"
	"github.com/liftoff/liftoff/route"
)

// pin is what ties a message to a queue. The zero pin leaves it free.
type pin struct {
	key       string
	queue     route.Queue
	selection *selection // nil unless its Select has yet to give queue
}

// selection is a call to a message's Select that had to wait for the route. It is
// apart from the parcel, which may end meanwhile.
type selection struct {
	choose func([]route.Queue) (route.Queue, error)
	// The goroutine that calls choose sets queue and err, and then the engine sets made.
	queue route.Queue
	err   error
	made  bool
}

// hold keeps the messages of a key in order while a change of route moves it.
type hold struct {
	topic *topic
	key   string
	from  *lane
	// pending counts its messages in from. Later ones are parked until those have
	// ended, and then go to the key's new queue.
	pending int
	parked  *lane
}

// laneFor returns the lane for a message. Pinned ones are stored in the order that
// they were accepted, so one waits behind all that are unplaced, unless it is first.
func (e *Engine) laneFor(t *topic, where *pin, class batch.Class, blocking, first bool) *lane {
	queues := t.keys.Queues()
	switch {
	case *where == pin{}:
		return t.lane(laneKey{class: class, blocking: blocking})
	case t.route == nil, where.selection != nil, t.hasUnplaced() && !first, where.key != "" && len(queues) == 0:
		t.holdingLanes()
		e.closeKeyedShortcuts(t)
		return t.unplaced
	case where.key == "":
		key := laneKey{queue: where.queue, class: batch.Class{Oneway: class.Oneway}}
		if l := t.lanes[key]; l != nil && !l.retired || t.keys.Has(where.queue) {
			return t.lane(key)
		}
		t.holdingLanes()
		return t.unlisted
	case t.holds[where.key] != nil && !class.Oneway:
		return t.holds[where.key].parked
	}
	index := e.config.KeyHash.Index(where.key, len(queues))
	l := t.lane(laneKey{queue: queues[index], class: batch.Class{Oneway: class.Oneway}})
	if len(t.holds) == 0 && !t.hasUnplaced() {
		s := t.shortcuts.Load()
		if s.keyed == nil {
			s = &shortcuts{free: s.free, keyed: make([]atomic.Pointer[lane], 2*len(queues))}
			t.shortcuts.Store(s)
		}
		s.keyed[keyedSlot(index, class.Oneway)].Store(l)
	}
	return l
}

// closeKeyedShortcuts sends t's keyed messages to the engine, until laneFor finds
// that their hash alone places them again.
func (e *Engine) closeKeyedShortcuts(t *topic) {
	if s := t.shortcuts.Load(); s.keyed != nil {
		t.shortcuts.Store(&shortcuts{free: s.free})
		for _, l := range t.lanes {
			e.seal(l)
		}
	}
}

// placeWaiting places the messages of t's holding lanes, as far as their order allows.
func (e *Engine) placeWaiting(t *topic) {
	if t.unplaced == nil {
		return
	}
	for p := range t.unlisted.waiting.All() {
		switch q := p.pin.queue; {
		case t.keys.Has(q):
			e.move(p, e.laneFor(t, p.pin, p.Class, false, true))
		case t.lookedAt >= p.Records[0].Start: // Or else the queue may be newer than the route.
			e.fail(p, fmt.Errorf("%w: the route has no queue %d on the broker %.140q", ErrNoRoute, q.ID, q.Broker))
		}
	}
	for p := range t.unplaced.waiting.All() {
		switch s := p.pin.selection; {
		case s == nil:
		case !s.made:
			e.startSelecting(t)
			return
		case s.err != nil:
			e.fail(p, s.err)
			continue
		default:
			*p.pin = pin{queue: s.queue}
		}
		l := e.laneFor(t, p.pin, p.Class, false, true)
		if l == t.unplaced {
			t.suspect = true
			return
		}
		e.move(p, l)
	}
}

// startSelecting calls the Select of each unplaced message, in order, on one goroutine.
// Stop does not wait for that, since it runs the user's code.
func (e *Engine) startSelecting(t *topic) {
	queues := t.route.Queues
	if t.selecting || len(queues) == 0 {
		return
	}
	var selections []*selection
	for p := range t.unplaced.waiting.All() {
		if s := p.pin.selection; s != nil && !s.made {
			selections = append(selections, s)
		}
	}
	t.selecting = true
	go func() {
		called := 0
		defer func() {
			e.lock()
			defer e.unlock()
			for _, s := range selections[:called] {
				s.made = true
			}
			t.selecting = false
			e.placeWaiting(t)
		}()
		for _, s := range selections {
			called, s.err = called+1, errTaskCutShort
			s.queue, s.err = s.choose(queues)
		}
	}()
}

// holdKeys follows a change in the queues over which t's keys are hashed. Each key
// that moves while it has messages pending gets a hold.
func (e *Engine) holdKeys(t *topic) {
	e.closeKeyedShortcuts(t)
	queues := t.keys.Queues()
	added := make(map[string]*hold)
	for _, l := range t.lanes {
		if !l.ordered() {
			continue
		}
		e.seal(l)
		for p := range l.allParcels() {
			for i := range p.Records {
				key := p.Records[i].Key
				if key == "" || t.holds[key] != nil || len(queues) > 0 && queues[e.config.KeyHash.Index(key, len(queues))] == l.queue {
					continue
				}
				if added[key] == nil {
					added[key] = &hold{topic: t, key: key, from: l, parked: newHoldingLane(t, l.strand)}
				}
				added[key].pending++
			}
		}
	}
	maps.Copy(added, t.holds)
	t.holds = added
}

// releaseKeys follows the end of the messages of b, which were in l.
func (e *Engine) releaseKeys(l *lane, b *batch.Batch) {
	for i := range b.Records {
		if h := l.topic.holds[b.Records[i].Key]; h != nil && h.from == l {
			if h.pending--; h.pending == 0 {
				e.freedKeys = append(e.freedKeys, h)
			}
		}
	}
}

// placeFreedKeys places the parked messages of the keys that have none pending. It
// waits for the end of an event, which may be walking those lanes.
func (e *Engine) placeFreedKeys() {
	for _, h := range e.freedKeys {
		delete(h.topic.holds, h.key)
		e.placeFirst(h.topic, slices.Collect(h.parked.waiting.All()))
	}
	e.freedKeys = nil
}

// placeFirst places parcels of one message each, which are older than all unplaced ones.
func (e *Engine) placeFirst(t *topic, parcels []*parcel) {
	t.holdingLanes()
	for _, p := range slices.Backward(parcels) {
		e.assign(p, t.unplaced)
		t.unplaced.waiting.PushFront(&p.node, p)
	}
	e.placeWaiting(t)
}

// evacuate places the messages of l anew, in order, once its broker has said that it
// no longer has the queue. None of them waits for a request, though an earlier one
// may have left some in doubt.
func (e *Engine) evacuate(l *lane) {
	e.seal(l)
	var singles []*parcel
	for p := l.waiting.First(); p != nil; p = l.waiting.First() {
		if p.HasGaps() {
			e.compact(p)
		}
		if len(p.Records) > 1 {
			p = e.cut(p, 1)
		}
		if p.pin = (&pin{key: p.Records[0].Key}); p.pin.key == "" {
			p.pin.queue = l.queue
		}
		p.node.Leave()
		singles = append(singles, p)
	}
	for key, h := range l.topic.holds {
		if h.from == l {
			singles = slices.AppendSeq(singles, h.parked.waiting.All())
			delete(l.topic.holds, key)
		}
	}
	l.topic.dropIfUnused(l)
	e.placeFirst(l.topic, singles)
}
