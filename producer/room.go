package producer

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

// room bounds what a producer holds. Those who wait are served in turn, so a
// large message is not starved by small ones.
type room struct {
	messages, bytes       *semaphore.Weighted
	maxMessages, maxBytes int64
	// callbacks is apart so that slow ones hold up SendAsync and nothing else.
	callbacks *semaphore.Weighted
}

func newRoom(c *config) *room {
	messages, bytes := int64(c.bufferMessages), int64(c.bufferBytes)
	return &room{
		messages: semaphore.NewWeighted(messages), maxMessages: messages,
		bytes: semaphore.NewWeighted(bytes), maxBytes: bytes,
		callbacks: semaphore.NewWeighted(messages),
	}
}

// space is an amount of room.
type space struct {
	callbacks, messages, bytes int64
}

// spaceFor gives an envelope that is larger than the room all of it.
func (r *room) spaceFor(v *envelope) space {
	s := space{messages: min(int64(v.messages), r.maxMessages), bytes: min(int64(len(v.data)), r.maxBytes)}
	if v.wantsCallback() {
		s.callbacks = 1
	}
	return s
}

// take takes all of s or none. acquire says how to get each part.
func (r *room) take(s space, acquire func(*semaphore.Weighted, int64) bool) bool {
	switch {
	case s.callbacks > 0 && !acquire(r.callbacks, s.callbacks):
	case !acquire(r.messages, s.messages):
		r.free(space{callbacks: s.callbacks})
	case !acquire(r.bytes, s.bytes):
		r.free(space{callbacks: s.callbacks, messages: s.messages})
	default:
		return true
	}
	return false
}

func (r *room) tryTake(s space) bool { return r.take(s, (*semaphore.Weighted).TryAcquire) }

// await takes s, unless ctx, closing or the patience ends first.
func (r *room) await(ctx, closing context.Context, s space, patience time.Duration) error {
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(closing, cancel)()
	switch {
	case r.take(s, func(part *semaphore.Weighted, n int64) bool { return part.Acquire(wait, n) == nil }):
		return nil
	case closing.Err() != nil:
		return ErrClosed
	default:
		return fmt.Errorf("%w: %w", ErrBufferFull, wait.Err())
	}
}

func (r *room) free(s space) {
	if s.callbacks > 0 {
		r.callbacks.Release(s.callbacks)
	}
	if s.messages > 0 {
		r.messages.Release(s.messages)
	}
	if s.bytes > 0 {
		r.bytes.Release(s.bytes)
	}
}
