package producer

import (
	"errors"
	"slices"
	"time"

	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

const (
	// pollInterval is how often a topic in use consults the route cache.
	pollInterval = 100 * time.Millisecond
	forgetTopic  = 5 * time.Minute

	// How old a route may get before it is looked up again: when all is well,
	// beyond the cache's own refresh; while one of its brokers is unwell or away;
	// and when messages cannot go, or a failure points at it.
	trustedRouteAge  = time.Minute
	doubtfulRouteAge = 2 * time.Second
	suspectRouteAge  = 250 * time.Millisecond
	// lookupSpacing stretches the last two, so that an outage under thousands of
	// topics does not flood the nameservers.
	lookupSpacing = 2 * time.Millisecond
)

// topic is the engine's state for one topic in use.
type topic struct {
	name, wireName string
	live           int // unfinished envelopes
	usedAt         time.Time

	route    *route.Route // nil until it is known
	err      error        // of the latest look-up that failed
	suspect  bool         // the route may be stale
	polledAt time.Time
	lookedAt time.Time // when the latest look-up ended

	picker     *route.Picker
	links      map[string]*link // by broker, of all that may have messages pinned to them
	queueLinks []*link          // by the route's queues; nil where a broker has no address
	writable   []*link          // the distinct ones of queueLinks

	unplaced  list[envelope] // waiting for a route or a Select, or behind one that is
	strand    strand         // for pinned messages that fail before they have a queue
	selecting bool
	keys      map[string]*hold
	lanes     map[laneKey]*lane
	recent    *lane // spares most messages the map

	batchBytes int
	shrunkAt   time.Time // when a broker last refused a batch
}

func (e *engine) topic(name string) *topic {
	if e.recent != nil && e.recent.name == name {
		return e.recent
	}
	t := e.topics[name]
	if t == nil {
		t = &topic{
			name:       name,
			wireName:   e.config.onWire(name),
			picker:     route.NewPicker(e.config.keyHash, e.config.keyGrace),
			keys:       make(map[string]*hold),
			lanes:      make(map[laneKey]*lane),
			batchBytes: e.config.batchBytes(),
		}
		e.topics[name] = t
	}
	e.recent = t
	return t
}

// lookedUp follows every look-up that the route cache makes.
func (e *engine) lookedUp(name string, changed bool) {
	t := e.topics[name]
	if t == nil {
		return
	}
	// A poll counts as a use of the route, so an idle topic needs a reason for one.
	if t.lookedAt = e.now; t.live > 0 || changed || t.picker.Missing() {
		e.poll(t)
	}
}

// poll brings t up to date with the route cache, which it may set looking.
func (e *engine) poll(t *topic) {
	r, err := e.cluster.routes.Peek(t.name, e.routeAge(t))
	t.polledAt, t.suspect = e.now, false
	switch {
	case r != nil:
		if t.picker.Update(r, e.now) {
			e.reroute(t, r)
		}
		e.placeWaiting(t)
	case errors.Is(err, ErrTopicNotFound), errors.Is(err, ErrUnauthorized):
		for v := range t.unplaced.all() {
			e.fail(v, err)
		}
	case err != nil: // the nameservers may be back within a message's budget
		t.err = err
	}
}

func (e *engine) routeAge(t *topic) time.Duration {
	least := time.Duration(len(e.topics)) * lookupSpacing
	switch {
	case t.suspect || t.unplaced.len > 0:
		return max(suspectRouteAge, least)
	case t.picker.Missing() || slices.ContainsFunc(t.writable, (*link).unwell):
		return max(doubtfulRouteAge, least)
	default:
		return trustedRouteAge
	}
}

// reroute follows a change in the picker's queues.
func (e *engine) reroute(t *topic, r *route.Route) {
	e.holdKeys(t)
	old := t.links
	t.route, t.links = r, make(map[string]*link, len(r.Masters))
	keep := func(broker string) {
		if addr := t.picker.Addr(broker); addr != "" && t.links[broker] == nil {
			t.links[broker] = e.useLink(remoting.Endpoint{Name: broker, Addr: addr}, t)
		}
	}
	for broker := range r.Masters {
		keep(broker)
	}
	for broker, k := range old {
		keep(broker)
		e.dropLink(k)
	}

	t.queueLinks, t.writable = make([]*link, len(r.Queues)), nil
	for i, q := range r.Queues {
		if k := t.links[q.Broker]; k != nil {
			t.queueLinks[i] = k
			t.writable = append(t.writable, k)
		}
	}
	t.writable = slices.Clone(slices.Compact(t.writable))
	for _, l := range t.lanes {
		l.retired = l.pinned() && !t.picker.Has(l.queue)
	}
}

// sweepTopics keeps the routes of waiting messages fresh, and forgets idle topics.
func (e *engine) sweepTopics() {
	for name, t := range e.topics {
		switch {
		case t.live > 0:
			t.usedAt = e.now
			e.poll(t)
		case t.route == nil || e.now.Sub(t.usedAt) >= forgetTopic:
			for _, k := range t.links {
				e.dropLink(k)
			}
			delete(e.topics, name)
			e.recent = nil
		}
		if e.now.Sub(t.shrunkAt) >= smallBatchesFor {
			t.batchBytes = e.config.batchBytes()
		}
	}
}
