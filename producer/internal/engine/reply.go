package engine

import (
	"github.com/liftoff/liftoff/producer/internal/batch"
)

// End says how r ended, on time or late.
func (r *Request) End(reply *Reply) {
	e := r.engine
	e.lock()
	defer e.unlock()
	if r.over {
		return
	}
	if r.Class.Oneway && reply.Answered { // The reply can overtake the word that it was written.
		e.onewayWritten(r)
	}
	e.announce(r, reply.Err)
	p := e.close(r)
	e.assess(r, reply, p != nil)
	switch {
	case p == nil:
	case reply.Stored:
		e.stored(p, r, reply)
	default:
		e.refused(p, r, reply)
	}
	if t := r.topic; reply.BlamesRoute && e.findTopic(t.name) == t {
		t.suspect = true
		e.poll(t)
	}
}

// assess learns what it can about r's broker from how r ended.
func (e *Engine) assess(r *Request, reply *Reply, awaited bool) {
	switch {
	case reply.Answered && !reply.BlamesBroker:
		r.broker.Answered(e.now, &r.call, r.topic.writable)
	case !awaited: // A failure that nobody waits for is old news.
	case reply.Answered:
		r.broker.Refused(e.now, reply.Err)
	default:
		r.broker.Unanswered(e.now, reply.Err)
	}
}

func (e *Engine) stored(p *parcel, r *Request, reply *Reply) {
	t := r.topic
	if p.lane.progressAt = e.now; p.Keyless > 0 && p.Class.Shape != batch.Explicit {
		t.takesKeyless, t.keylessErr = true, nil
	}
	p.lane.crowd = p.Blocking >= crowdSize
	if reply.Err != nil {
		p.remember(r.broker, reply.Err)
	}
	o := e.outcome(p, reply.Err)
	o.Receipt, o.Stored = reply.Receipt, true
	o.Queue.Topic, o.Queue.Broker, o.Addr, o.Placed = t.name, r.broker.Name, r.broker.Addr, !p.Class.Delayed && !p.Class.Half

	// A pinned message has no second broker, and a second half message would only be
	// committed as a duplicate.
	if reply.Err == nil || !e.config.RetryNotDurable || p.lane.pinned() || p.Class.Half || p.Class.Oneway || p.HasGaps() {
		e.finish(p, &o)
		return
	}
	fallback := o
	p.fallback, p.inDoubt = &fallback, with(p.inDoubt, r.broker.Name)
	switch {
	case p.current != r:
	case p.setbacks < e.config.Retries && e.hasAlternative(p, r.broker, maxBudget):
		p.setbacks++
		e.retry(p, r.broker, 0, true)
	default:
		e.finish(p, &o)
	}
}

// refused retries or fails the messages of a request that did not store them, or may
// not have.
func (e *Engine) refused(p *parcel, r *Request, reply *Reply) {
	l, t := p.lane, r.topic
	if reply.MaybeStored {
		p.inDoubt = with(p.inDoubt, r.broker.Name)
	}
	if reply.NeedsKeys {
		t.takesKeyless, t.keylessErr = false, reply.Err
	}
	if p.current != r { // It has moved on.
		return
	}
	if reply.BlamesBatch && len(p.Records) > 1 && p.fallback == nil {
		t.batchBytes, t.shrunkAt = min(t.batchBytes, len(r.Entries)/2), e.now
		e.letGoOfRequests(p)
		e.putBack(p, l)
		return
	}
	p.remember(r.broker, reply.Err)
	costly := reply.Remedy == Retry
	if costly {
		p.setbacks++
	}
	if reply.Remedy == GiveUp || p.setbacks > e.config.Retries || p.Class.Oneway && reply.MaybeStored {
		e.fail(p, reply.Err)
		return
	}
	e.retry(p, r.broker, e.backOff(p, costly && reply.MaybeStored), costly)
	if l.retired && l.sent.Len() == 0 && !costly && reply.Answered && reply.BlamesRoute && !reply.BlamesBroker {
		e.evacuate(l)
	}
}
