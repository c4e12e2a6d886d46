package producer

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/remoting"
)

// engine takes every accepted message to its outcome:
//
//	accept → place in a lane → cut into a request → answer → finish
//	               ↑_____________________ retry _______|
//
// One goroutine owns all of its state, so none of it is locked. That goroutine
// never waits for the network and never runs a user's code: others do, and post
// what came of it to the inbox.
type engine struct {
	config    *config
	cluster   *cluster
	observer  *observer
	tracer    *tracer
	inbox     *inbox
	room      *room
	callbacks *callbacks
	lost      lostMessages
	envelopes sync.Pool

	noWait  context.Context
	ctx     context.Context // of the tasks
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	stopped chan struct{}

	now      time.Time // read once a turn
	clock    clock
	topics   map[string]*topic
	recent   *topic // spares most messages the map
	links    map[remoting.Endpoint]*link
	pace     time.Duration // of the fastest broker
	live     list[envelope]
	requests list[request] // that some message waits for
	woken    list[lane]    // not tried since they got messages
	blocked  list[lane]    // tried, and found no broker free
	pieces   [][]byte      // of the batch being encoded
	reports  reports
	counts   Stats

	sentOneway bool
}

func newEngine(c *config, o *observer) *engine {
	e := &engine{
		config:   c,
		observer: o,
		inbox:    newInbox(),
		room:     newRoom(c),
		noWait:   noWait(),
		stopped:  make(chan struct{}),
		topics:   make(map[string]*topic),
		links:    make(map[remoting.Endpoint]*link),
	}
	e.callbacks = newCallbacks(e.room)
	e.envelopes.New = func() any {
		v := new(envelope)
		v.reset()
		return v
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	return e
}

func (e *engine) run() {
	defer close(e.stopped)
	defer e.clock.stop()
	for m := (mail{}); !m.last; {
		<-e.inbox.wake
		m = e.inbox.take(m)
		e.now = time.Now()
		for _, v := range m.envelopes {
			e.accept(v)
		}
		for _, event := range m.events {
			event()
		}
		// The tick comes after the answers, so that none of them counts as overdue.
		if e.clock.due {
			e.tick()
		} else {
			e.dispatch(quickLook)
		}
		callers := len(e.reports.futures)
		e.report()
		e.wind()
		// Callers tend to send again at once. Without a chance to, the first of them
		// wakes the engine and leaves in a request of its own.
		if callers > 1 {
			runtime.Gosched()
		}
	}
}

func (e *engine) accept(v *envelope) {
	if v.start.IsZero() {
		v.start = e.now
	}
	e.live.pushBack(&v.live, v)
	e.clock.expect(v.deadline())
	e.counts.Accepted += int64(v.messages)
	e.counts.BufferedMessages += v.messages
	e.counts.BufferedBytes += len(v.data)

	t := e.topic(v.topicName)
	v.topic = t
	t.live++
	if v.pinned() {
		v.strand = &t.strand
	}
	if t.usedAt = e.now; t.route == nil || v.pinned() && t.unplaced.len > 0 || !e.place(v) {
		t.unplaced.pushBack(&v.waiting, v)
	}
	if t.route == nil || e.now.Sub(t.polledAt) >= pollInterval {
		e.poll(t)
	}
}

// background runs work that may wait, and then has the engine run what it returns.
func (e *engine) background(work func(context.Context) (then func())) {
	e.tasks.Go(func() { e.inbox.post(work(e.ctx)) })
}

// ask runs question between the engine's turns, or after its last, and waits.
func (e *engine) ask(question func()) {
	answered := make(chan struct{})
	if e.inbox.post(func() { question(); close(answered) }) {
		<-answered
		return
	}
	<-e.stopped
	question()
}

// stop ends the engine, which must have no message left, and its tasks.
func (e *engine) stop() {
	e.cancel()
	e.inbox.close()
	<-e.stopped
	e.tasks.Wait()
}
