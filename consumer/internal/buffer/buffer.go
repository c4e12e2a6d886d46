// Package buffer bounds what a consumer holds over all its queues, and says how
// much of that each queue may take.
package buffer

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Size is an amount of room.
type Size struct {
	Messages, Bytes int
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size {
	return Size{s.Messages + other.Messages, s.Bytes + other.Bytes}
}

// Minus returns s less other, which may be negative.
func (s Size) Minus(other Size) Size {
	return Size{s.Messages - other.Messages, s.Bytes - other.Bytes}
}

// AtMost returns the smaller of each part of two sizes.
func (s Size) AtMost(limit Size) Size {
	return Size{min(s.Messages, limit.Messages), min(s.Bytes, limit.Bytes)}
}

// Buffer hands out room, first come, first served. A claim on more than half the
// bytes is one on half, so that any message can pass, and pass one that is stuck.
// It is safe for concurrent use.
type Buffer struct {
	limit, maxClaim Size
	perQueue        int
	messages, bytes *semaphore.Weighted
	queues          atomic.Int64
}

// New returns an empty buffer, of which no queue's share has more than perQueue
// messages.
func New(limit Size, perQueue int) *Buffer {
	return &Buffer{
		limit:    limit,
		maxClaim: Size{limit.Messages, max(limit.Bytes/2, 1)},
		perQueue: perQueue,
		messages: semaphore.NewWeighted(int64(limit.Messages)),
		bytes:    semaphore.NewWeighted(int64(limit.Bytes)),
	}
}

// Divide sets how many queues share the buffer.
func (b *Buffer) Divide(queues int) { b.queues.Store(int64(queues)) }

// Share returns what one queue should hold at most. Queues that keep to it leave
// room for all others however stuck they are, and for one that comes later.
func (b *Buffer) Share() Size {
	parts := int(b.queues.Load()) + 1
	return Size{max(min(b.limit.Messages/parts, b.perQueue), 1), max(b.limit.Bytes/parts, 1)}
}

// Claim waits for room until ctx ends, and returns what to release.
func (b *Buffer) Claim(ctx context.Context, want Size) (Size, error) {
	want = want.AtMost(b.maxClaim)
	if err := b.bytes.Acquire(ctx, int64(want.Bytes)); err != nil {
		return Size{}, err
	}
	if err := b.messages.Acquire(ctx, int64(want.Messages)); err != nil {
		b.bytes.Release(int64(want.Bytes))
		return Size{}, err
	}
	return want, nil
}

// Resize trades a claim for one of another size, without waiting. If there is no
// room for that, it releases the claim and reports false.
func (b *Buffer) Resize(claim, want Size) (Size, bool) {
	want = want.AtMost(b.maxClaim)
	if !resize(b.bytes, claim.Bytes, want.Bytes) {
		b.Release(claim)
		return Size{}, false
	}
	if !resize(b.messages, claim.Messages, want.Messages) {
		b.Release(Size{claim.Messages, want.Bytes})
		return Size{}, false
	}
	return want, true
}

func resize(room *semaphore.Weighted, from, to int) bool {
	if to > from {
		return room.TryAcquire(int64(to - from))
	}
	room.Release(int64(from - to))
	return true
}

// Release gives a claim back.
func (b *Buffer) Release(claim Size) {
	b.messages.Release(int64(claim.Messages))
	b.bytes.Release(int64(claim.Bytes))
}
