package load

import (
	"context"
	"sync"
	"time"
)

// schedule says when each message starts. It is safe for concurrent use.
type schedule struct {
	start time.Time
	count int64 // zero is no bound
	rate  int   // zero is no pace

	mu      sync.Mutex // guards what follows, and is held while waiting for a turn
	started int64
	woke    time.Time
}

// next waits for a message's turn, and returns the time that its latency counts
// from, or false if there are no more.
//
// At a set rate that is when the message was due, so a stall counts against every
// message that it held up. Only the lateness of our own timer is left out.
func (s *schedule) next(ctx context.Context) (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || s.count > 0 && s.started == s.count {
		return time.Time{}, false
	}
	s.started++
	if s.rate == 0 {
		return time.Now(), true
	}
	due := s.start.Add(time.Duration(float64(s.started) / float64(s.rate) * float64(time.Second)))
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
			s.woke = time.Now()
		case <-ctx.Done():
			return time.Time{}, false
		}
	}
	if due.Before(s.woke) {
		return s.woke, true
	}
	return due, true
}
