// Package buffer accounts for the messages that a producer holds: it bounds them,
// and tells a flush when those before it have ended. All of it is safe for
// concurrent use.
package buffer

import (
	"sync"
	"sync/atomic"

	"github.com/liftoff/liftoff/producer/internal/list"
)

// reserveShare is the part of the limit that the reserve adds to it.
const reserveShare = 8

// Amount is an amount of room. A message takes its Callbacks until the callback
// starts, and the rest until it has its outcome.
type Amount struct {
	Messages, Bytes, Callbacks int64
}

// Limiter bounds the room in use. Those who wait are served in turn, so a large
// message is not starved by small ones. One that is larger than the limit is let in
// when nothing else is.
type Limiter struct {
	limit                      Amount
	messages, bytes, callbacks atomic.Int64 // in use
	// waiters counts both lines, and queued only forBuffer. They let Take and Free
	// do without the lock while nobody waits.
	waiters, queued atomic.Int32

	mu sync.Mutex // guards the lines
	// A sender waits for its callback's place first, and in a line apart, so that
	// slow callbacks hold up only the sends that have one.
	forCallback, forBuffer list.List[Waiter]
}

// Waiter is a place in line for room.
type Waiter struct {
	need     Amount
	node     list.Node[Waiter]
	admitted chan struct{}
}

// Admitted returns a channel that is closed once the waiter has its room.
func (w *Waiter) Admitted() <-chan struct{} { return w.admitted }

// NewLimiter returns a limiter that has as many places for callbacks as for messages.
func NewLimiter(messages, bytes int) *Limiter {
	const most = 1 << 60 // Sums must not overflow.
	m := min(int64(messages), most)
	return &Limiter{limit: Amount{Messages: m, Bytes: min(int64(bytes), most), Callbacks: m}}
}

// Limit returns the bound, without the reserve.
func (l *Limiter) Limit() Amount { return l.limit }

// Take takes all of need or none, without waiting or passing those who wait.
func (l *Limiter) Take(need Amount) bool {
	if l.queued.Load() > 0 {
		return false
	}
	if l.add(need) {
		return true
	}
	l.Free(need)
	return false
}

// add takes need whether or not it fits, and reports whether it did.
func (l *Limiter) add(need Amount) bool {
	messages := fits(&l.messages, need.Messages, l.limit.Messages)
	bytes := fits(&l.bytes, need.Bytes, l.limit.Bytes)
	return fits(&l.callbacks, need.Callbacks, l.limit.Callbacks) && messages && bytes
}

func fits(used *atomic.Int64, need, limit int64) bool {
	if need == 0 {
		return true
	}
	after := used.Add(need)
	return after <= limit || after == need
}

// TakeReserve is [Limiter.Take] past those who wait, and up to an eighth past the
// limit. One message of any size fits while the reserve is unused.
func (l *Limiter) TakeReserve(need Amount) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	covers := func(used *atomic.Int64, need, limit int64) bool {
		inUse := used.Load()
		return need == 0 || inUse <= limit || inUse+need <= limit+limit/reserveShare
	}
	if !covers(&l.messages, need.Messages, l.limit.Messages) || !covers(&l.bytes, need.Bytes, l.limit.Bytes) ||
		!covers(&l.callbacks, need.Callbacks, l.limit.Callbacks) {
		return false
	}
	l.add(need)
	return true
}

// Free gives room back.
func (l *Limiter) Free(a Amount) {
	l.subtract(a)
	if l.waiters.Load() > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.admit()
	}
}

func (l *Limiter) subtract(a Amount) { l.add(Amount{-a.Messages, -a.Bytes, -a.Callbacks}) }

// Join gets in line for need. The caller waits for [Waiter.Admitted], or else calls
// [Limiter.Withdraw].
func (l *Limiter) Join(need Amount) *Waiter {
	w := &Waiter{need: need, admitted: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters.Add(1) // before admit looks at the room, or a Free could go unnoticed
	if need.Callbacks > 0 {
		l.forCallback.PushBack(&w.node, w)
	} else {
		l.forBuffer.PushBack(&w.node, w)
	}
	l.admit()
	return w
}

// Withdraw takes w out of line, and takes back whatever it has been given.
func (l *Limiter) Withdraw(w *Waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case w.node.In(&l.forCallback):
	case w.node.In(&l.forBuffer):
		l.subtract(Amount{Callbacks: w.need.Callbacks})
	default:
		l.subtract(w.need)
	}
	w.node.Leave()
	l.admit()
}

// admit moves both lines on, as far as the room allows.
func (l *Limiter) admit() {
	take := func(need Amount) bool {
		ok := l.add(need)
		if !ok {
			l.subtract(need)
		}
		return ok
	}
	for w := l.forCallback.First(); w != nil && take(Amount{Callbacks: w.need.Callbacks}); w = l.forCallback.First() {
		l.forBuffer.PushBack(&w.node, w)
	}
	for w := l.forBuffer.First(); w != nil && take(Amount{Messages: w.need.Messages, Bytes: w.need.Bytes}); w = l.forBuffer.First() {
		w.node.Leave()
		close(w.admitted)
	}
	l.queued.Store(int32(l.forBuffer.Len()))
	l.waiters.Store(int32(l.forBuffer.Len() + l.forCallback.Len()))
}
