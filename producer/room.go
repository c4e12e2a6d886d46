package producer

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// room bounds what a producer holds. Those who wait are served in turn, so a
// large message is not starved by small ones. One lock covers all three bounds,
// where semaphores would cost a sender three.
type room struct {
	mu   sync.Mutex // guards what follows
	left space
	// A sender waits for its callback's place first, and in a line apart, so that
	// slow callbacks hold up SendAsync and nothing else.
	forCallback, forBuffer list[waiter]
}

// space is an amount of room.
type space struct {
	callbacks, messages, bytes int64
}

type waiter struct {
	space
	turn     node[waiter]
	admitted chan struct{}
}

func newRoom(c *config) *room {
	return &room{left: space{callbacks: int64(c.bufferMessages), messages: int64(c.bufferMessages), bytes: int64(c.bufferBytes)}}
}

// spaceFor gives an envelope that is larger than the room all of it.
func (c *config) spaceFor(v *envelope) space {
	s := space{messages: int64(min(v.messages, c.bufferMessages)), bytes: int64(min(len(v.data), c.bufferBytes))}
	if v.wantsCallback() {
		s.callbacks = 1
	}
	return s
}

func (s space) plus(t space) space {
	return space{s.callbacks + t.callbacks, s.messages + t.messages, s.bytes + t.bytes}
}

func (s space) minus(t space) space { return s.plus(space{-t.callbacks, -t.messages, -t.bytes}) }

func (s space) buffer() space { return space{messages: s.messages, bytes: s.bytes} }

func (s space) covers(t space) bool {
	return s.callbacks >= t.callbacks && s.messages >= t.messages && s.bytes >= t.bytes
}

// tryTake takes all of s or none.
func (r *room) tryTake(s space) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forBuffer.len > 0 || !r.left.covers(s) {
		return false
	}
	r.left = r.left.minus(s)
	return true
}

// await takes s, unless ctx, closing or the patience ends first.
func (r *room) await(ctx, closing context.Context, s space, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w := r.join(s)
	select {
	case <-w.admitted:
		return nil
	case <-closing.Done():
	case <-ctx.Done():
	}
	r.withdraw(w)
	if closing.Err() != nil {
		return ErrClosed
	}
	return fmt.Errorf("%w: %w", ErrBufferFull, ctx.Err())
}

func (r *room) join(s space) *waiter {
	w := &waiter{space: s, admitted: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.callbacks > 0 {
		r.forCallback.pushBack(&w.turn, w)
	} else {
		r.forBuffer.pushBack(&w.turn, w)
	}
	r.admit()
	return w
}

// withdraw takes w out of its line, and takes back what it has been given.
func (r *room) withdraw(w *waiter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch w.turn.list {
	case &r.forCallback:
	case &r.forBuffer:
		r.left.callbacks += w.callbacks
	default:
		r.left = r.left.plus(w.space)
	}
	w.turn.leave()
	r.admit()
}

func (r *room) free(s space) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = r.left.plus(s)
	r.admit()
}

// admit moves both lines on, as far as the room allows.
func (r *room) admit() {
	for w := r.forCallback.first(); w != nil && r.left.callbacks >= w.callbacks; w = r.forCallback.first() {
		r.left.callbacks -= w.callbacks
		w.turn.leave()
		r.forBuffer.pushBack(&w.turn, w)
	}
	for w := r.forBuffer.first(); w != nil && r.left.covers(w.buffer()); w = r.forBuffer.first() {
		r.left = r.left.minus(w.buffer())
		w.turn.leave()
		close(w.admitted)
	}
}
