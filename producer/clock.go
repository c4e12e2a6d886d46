package producer

import (
	"context"
	"time"
)

// How often the engine looks at the time: while it has work, while a broker
// needs probing, and otherwise.
const (
	busyTick  = 5 * time.Millisecond
	watchTick = 50 * time.Millisecond
	idleTick  = time.Second
)

// clock is the engine's one timer, in place of one for each message.
type clock struct {
	timer    *time.Timer
	interval time.Duration // that the timer is set for, or zero
	due      bool
	expiry   time.Time // no budget ends before this; zero if none is known
	sweptAt  time.Time
	unwell   bool // a broker was not healthy at the last tick, or has failed since
}

func (c *clock) expect(deadline time.Time) {
	if c.expiry.IsZero() || deadline.Before(c.expiry) {
		c.expiry = deadline
	}
}

func (c *clock) stop() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// wind sets the timer, unless it is already set to ring soon enough.
func (e *engine) wind() {
	c, interval := &e.clock, idleTick
	switch {
	case e.live.len > 0 || e.callbacks.behind.Load():
		interval = busyTick
	case c.unwell:
		interval = watchTick
	}
	if c.interval != 0 && c.interval <= interval {
		return
	}
	if c.interval = interval; c.timer != nil {
		c.timer.Reset(interval)
		return
	}
	ring := func() { c.due = true }
	c.timer = time.AfterFunc(interval, func() { e.inbox.post(ring) })
}

// tick does everything that depends on time alone.
func (e *engine) tick() {
	e.clock.due, e.clock.interval = false, 0
	e.reviewLinks()
	e.expire()
	for r := range e.requests.all() {
		e.reconsider(r)
	}
	if e.now.Sub(e.clock.sweptAt) >= pollInterval {
		e.clock.sweptAt = e.now
		e.sweepTopics()
		e.inbox.shedSpares(&e.envelopes)
	}
	e.callbacks.reinforce()
	e.dispatch(e.blocked.len)
}

// expire fails the messages whose budgets have run out.
func (e *engine) expire() {
	if e.now.Before(e.clock.expiry) {
		return
	}
	e.clock.expiry = time.Time{}
	for v := range e.live.all() {
		if deadline := v.deadline(); e.now.Before(deadline) {
			e.clock.expect(deadline)
		} else {
			e.interrupt(v, context.DeadlineExceeded)
		}
	}
}
