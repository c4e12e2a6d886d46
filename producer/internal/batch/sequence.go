package batch

import "sync/atomic"

// Sequence numbers a run of messages, and remembers the first that failed. The zero
// value is ready, and safe for concurrent use.
type Sequence struct {
	length   atomic.Uint64
	brokenAt atomic.Uint64 // the first position that failed, or zero
}

// Step is a message's position in a sequence. A nil Step is in none.
type Step struct {
	sequence *Sequence
	position uint64
}

// Next returns the position of one more message.
func (s *Sequence) Next() *Step { return &Step{s, s.length.Add(1)} }

// AfterGap reports whether an earlier message has failed.
func (s *Step) AfterGap() bool {
	if s == nil {
		return false
	}
	at := s.sequence.brokenAt.Load()
	return at != 0 && at < s.position
}

// Fail records that this message has failed.
func (s *Step) Fail() {
	for s != nil {
		at := s.sequence.brokenAt.Load()
		if at != 0 && at <= s.position || s.sequence.brokenAt.CompareAndSwap(at, s.position) {
			return
		}
	}
}
