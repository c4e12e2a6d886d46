package producer

import (
	"fmt"
	"strings"
	"sync"

	"github.com/liftoff/liftoff/internal/remoting"
)

// outcome is how a message ended.
type outcome struct {
	result  Result
	err     error
	receipt *receipt // nil unless a broker stored it
}

// reports is what a turn has finished. It is passed on in bulk, and the room first,
// so that whoever hears of a message finds its room free.
type reports struct {
	freed   space
	spares  []*envelope
	futures []*Future
	jobs    []*job
	settled []*epoch // one for each message that has no callback
}

// finish gives v its outcome, and recycles it.
func (e *engine) finish(v *envelope, o *outcome) {
	o.result.ID, o.result.Attempts = v.id, v.attempts
	if o.err == nil {
		e.counts.Sent += int64(v.messages)
	} else {
		e.counts.Failed += int64(v.messages)
	}
	if o.err != nil && o.receipt == nil {
		v.turn.fail()
	}
	if v.traces != nil && o.receipt != nil {
		e.tracer.stored(v, o, e.now)
	}
	e.announce(v, o)
	e.forget(v)
}

func (e *engine) announce(v *envelope, o *outcome) {
	switch {
	case v.future != nil:
		e.resolve(v, o)
	case v.done == nil && o.err != nil:
		e.lost.add(o.err)
	}
	if !v.wantsCallback() {
		e.reports.settled = append(e.reports.settled, v.epoch)
		return
	}
	v.watch.stop(o.result, o.err)
	jobs := e.reports.jobs
	if len(jobs) == 0 || !jobs[len(jobs)-1].takes(v) {
		jobs = append(jobs, e.callbacks.newJob(v))
		e.reports.jobs = jobs
	}
	j := jobs[len(jobs)-1]
	*j.calls = append(*j.calls, callback{v.done, v.watch, o.result, o.err})
}

func (e *engine) resolve(v *envelope, o *outcome) {
	f := v.future
	v.future, f.envelope, f.outcome = nil, nil, *o
	e.reports.futures = append(e.reports.futures, f)
	if w := v.watch; w != nil && v.mode == ModeFuture {
		w.stop(o.result, o.err)
		e.observer.post(w.report)
	}
}

// handedOver releases the caller of a oneway send. The message stays until it is
// written, for as long as an async one may.
func (e *engine) handedOver(v *envelope, r *request) {
	if v.future != nil {
		v.budget = max(v.budget, e.config.asyncTimeout)
		e.resolve(v, &outcome{result: Result{ID: v.id, Queue: r.queue, Offset: -1, Attempts: v.attempts}})
	}
}

func (e *engine) forget(v *envelope) {
	v.live.leave()
	v.waiting.leave()
	for _, s := range v.seats {
		e.unseat(s)
	}
	if v.hold != nil {
		e.releaseKey(v)
	}
	v.topic.live--
	e.counts.BufferedMessages -= v.messages
	e.counts.BufferedBytes -= len(v.data)
	s := e.config.spaceFor(v)
	e.reports.freed.messages += s.messages
	e.reports.freed.bytes += s.bytes
	v.reset()
	e.reports.spares = append(e.reports.spares, v)
}

func (e *engine) report() {
	r := &e.reports
	if len(r.spares) > 0 {
		e.inbox.addSpares(r.spares)
		e.room.free(r.freed)
	}
	for _, f := range r.futures {
		f.signal()
	}
	for _, j := range r.jobs {
		e.callbacks.add(j)
	}
	for _, p := range r.settled {
		p.settle(1)
	}
	clear(r.spares)
	clear(r.futures)
	clear(r.jobs)
	clear(r.settled)
	*r = reports{spares: r.spares[:0], futures: r.futures[:0], jobs: r.jobs[:0], settled: r.settled[:0]}
}

func (e *engine) fail(v *envelope, cause error) {
	if v.fallback != nil {
		e.finish(v, v.fallback)
		return
	}
	e.finish(v, &outcome{err: v.failure(e.now, cause)})
}

// interrupt fails v from outside, for cause, and says what it was waiting for.
func (e *engine) interrupt(v *envelope, cause error) {
	t := v.topic
	switch {
	case v.current != nil:
		v.remember(v.current.link, remoting.ErrTimeout)
	case v.turn.afterGap():
		cause = fmt.Errorf("%w: %w", cause, ErrOrderBroken)
	case t.route == nil && t.err != nil:
		cause = fmt.Errorf("%w: %w", cause, t.err)
	case t.route == nil:
		cause = fmt.Errorf("%w: %w (%s)", cause, ErrNoNameServer, strings.Join(e.cluster.routes.NameServers(), ", "))
	default:
		links := e.candidates(v)
		if len(links) == 0 {
			cause = fmt.Errorf("%w: %w", cause, ErrNoRoute)
		}
		for _, k := range links {
			if err := k.unreachable(); err != nil && len(v.history) < 2*maxHistory {
				v.history = append(v.history, k.attempt(err))
			}
		}
	}
	e.fail(v, cause)
}

// candidates returns the brokers that v could go to.
func (e *engine) candidates(v *envelope) []*link {
	t, broker := v.topic, v.queue.Broker
	if h := t.keys[v.key]; h != nil {
		broker = h.lane.queue.Broker
	} else if q, ok := t.picker.ForKey(v.key); ok && v.key != "" {
		broker = q.Broker
	}
	switch {
	case broker == "":
		return t.writable
	case t.links[broker] == nil:
		return nil
	default:
		return []*link{t.links[broker]}
	}
}

// lostMessages counts the failures that nobody was told of. It is safe for
// concurrent use.
type lostMessages struct {
	mu    sync.Mutex
	tally *UndeliveredError
}

func (l *lostMessages) add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tally == nil {
		l.tally = &UndeliveredError{First: err}
	}
	l.tally.Count++
}

// take returns the tally, or nil, and starts a new one.
func (l *lostMessages) take() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	if l.tally = nil; tally == nil {
		return nil
	}
	return tally
}
