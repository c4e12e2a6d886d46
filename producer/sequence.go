package producer

import "sync/atomic"

// Sequence keeps a gap out of a run of messages that are pinned to one queue,
// such as those of one sharding key. Once a message that names it has failed,
// for any reason but [ErrNotDurable], later ones fail unsent with
// [ErrOrderBroken]. It stays broken: resume from the failed message with a new
// one.
//
// The zero value is ready for use, and must not be copied afterwards.
type Sequence struct {
	_ [0]func() // not comparable, so that it can grow

	length   atomic.Uint64
	brokenAt atomic.Uint64 // the first position that failed, or zero
}

// turn is a message's position in a sequence. The zero turn is in none.
type turn struct {
	sequence *Sequence
	position uint64
}

func nextTurn(m *Message) turn {
	if m == nil || m.Sequence == nil {
		return turn{}
	}
	return turn{m.Sequence, m.Sequence.length.Add(1)}
}

// afterGap reports whether an earlier message has failed.
func (t turn) afterGap() bool {
	if t.sequence == nil {
		return false
	}
	at := t.sequence.brokenAt.Load()
	return at != 0 && at < t.position
}

func (t turn) fail() {
	for t.sequence != nil {
		at := t.sequence.brokenAt.Load()
		if at != 0 && at <= t.position || t.sequence.brokenAt.CompareAndSwap(at, t.position) {
			return
		}
	}
}
