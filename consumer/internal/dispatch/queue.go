package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/liftoff/liftoff/consumer/internal/buffer"
	"github.com/liftoff/liftoff/internal/protocol"
)

// Item is a pulled message. Its fields belong to whoever has taken it.
type Item struct {
	protocol.Record

	// Plain is the decompressed body, while a handler has the item.
	Plain []byte
	// Failures counts the attempts that failed here, unknown to the broker.
	Failures int

	pull *pull
	done bool
}

// pull is the items of one answer. They share its memory, so its room is released
// only when the last of them is done.
type pull struct {
	items []Item
	left  int
	claim buffer.Size
}

// QueueConfig describes a [Queue].
type QueueConfig struct {
	// Offset is where the queue starts.
	Offset int64
	// Ordered hands items out only once all before them are done.
	Ordered bool
	// Buffer is where the claims given to [Queue.Add] come from.
	Buffer *buffer.Buffer
	// Active is asked before items are handed out, under the pool's lock. So if it
	// turns false, which must be for good, what was handed out has no gap.
	Active func() bool
	// Handle runs on a worker, with items in the order of their offsets. Each must
	// reach [Queue.Done] or [Queue.Retry] once, then or later. The slice is reused.
	Handle func([]*Item)
}

// Queue holds the messages of one broker's queue from their pull until they are
// done. It is safe for concurrent use.
type Queue struct {
	pool            *Pool
	config          QueueConfig
	progress, freed chan struct{}
	settled         chan struct{}

	behind *Queue // the next in the pool's line
	inLine bool

	pulls   []*pull // those with items left, by offset
	next    int64   // the offset after all that was pulled
	held    buffer.Size
	waiting []*Item // by offset
	taken   int     // items that have reached neither Done nor Retry
	retries map[*time.Timer]struct{}
	stopped bool
}

// NewQueue returns an empty queue that p serves. It must be closed.
func (p *Pool) NewQueue(config QueueConfig) *Queue {
	return &Queue{
		pool:     p,
		config:   config,
		progress: make(chan struct{}, 1),
		freed:    make(chan struct{}, 1),
		settled:  make(chan struct{}),
		next:     config.Offset,
		retries:  make(map[*time.Timer]struct{}),
	}
}

// Add takes over the items of a pull, if any, and the claim on their room. Offsets
// before next that have no item count as done. It must not be called after Stop.
func (q *Queue) Add(items []Item, claim buffer.Size, next int64) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	q.next = next
	signal(q.progress)
	if len(items) == 0 {
		q.config.Buffer.Release(claim)
		return
	}
	p := &pull{items: items, left: len(items), claim: claim}
	q.pulls, q.held = append(q.pulls, p), q.held.Plus(claim)
	for i := range items {
		items[i].pull = p
		q.waiting = append(q.waiting, &items[i])
	}
	q.advance()
}

// Done lets the queue's offset pass items.
func (q *Queue) Done(items []*Item) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	for _, item := range items {
		item.done = true
		if item.pull.left--; item.pull.left == 0 {
			q.release(item.pull)
		}
	}
	signal(q.progress)
	q.settle(len(items))
}

// Retry hands items out again after a delay, unless the queue has stopped by then.
// They hold no worker meanwhile.
func (q *Queue) Retry(items []*Item, delay time.Duration) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if !q.stopped {
		items := slices.Clone(items)
		var timer *time.Timer
		timer = time.AfterFunc(delay, func() {
			q.pool.mu.Lock()
			defer q.pool.mu.Unlock()
			delete(q.retries, timer)
			q.putBack(items)
		})
		q.retries[timer] = struct{}{}
	}
	q.settle(len(items))
}

// Offset returns the first offset that is not done.
func (q *Queue) Offset() int64 {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if len(q.pulls) == 0 {
		return q.next
	}
	items := q.pulls[0].items
	first := 0
	for items[first].done {
		first++
	}
	return items[first].QueueOffset
}

// Held returns the room that the queue has claimed.
func (q *Queue) Held() buffer.Size {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	return q.held
}

// Pulls returns how many pulls have an item that is not done, and so hold room.
func (q *Queue) Pulls() int {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	return len(q.pulls)
}

// Progress signals, to one receiver, that Offset may have changed: after Add or Done.
func (q *Queue) Progress() <-chan struct{} { return q.progress }

// Freed signals, to one receiver, that Held has fallen.
func (q *Queue) Freed() <-chan struct{} { return q.freed }

// Stop hands out no more items. The channel is closed once all that were handed
// out have reached Done or Retry. It may be called again.
func (q *Queue) Stop() <-chan struct{} {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if !q.stopped {
		q.stopped, q.waiting = true, nil
		for timer := range q.retries {
			timer.Stop()
		}
		q.settle(0)
	}
	return q.settled
}

// Close stops the queue, releases its room, and leaves Offset as it is for good.
func (q *Queue) Close() {
	q.Stop()
	offset := q.Offset()
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	q.config.Buffer.Release(q.held)
	q.pulls, q.held, q.next = nil, buffer.Size{}, offset
}

func (q *Queue) ready() bool {
	return len(q.waiting) > 0 && (!q.config.Ordered || q.taken == 0 && len(q.retries) == 0) && q.config.Active()
}

// take appends up to n waiting items.
func (q *Queue) take(items []*Item, n int) []*Item {
	n = min(n, len(q.waiting))
	items = append(items, q.waiting[:n]...)
	clear(q.waiting[:n])
	q.waiting = q.waiting[n:]
	q.taken += n
	return items
}

func (q *Queue) putBack(items []*Item) {
	if q.stopped {
		return
	}
	for _, item := range items {
		place, _ := slices.BinarySearchFunc(q.waiting, item, func(a, b *Item) int {
			return cmp.Compare(a.QueueOffset, b.QueueOffset)
		})
		q.waiting = slices.Insert(q.waiting, place, item)
	}
	q.advance()
}

// release does nothing after Close, which a handler can outlast.
func (q *Queue) release(p *pull) {
	if i := slices.Index(q.pulls, p); i >= 0 {
		q.pulls, q.held = slices.Delete(q.pulls, i, i+1), q.held.Minus(p.claim)
		q.config.Buffer.Release(p.claim)
		signal(q.freed)
	}
}

func (q *Queue) settle(items int) {
	if q.taken -= items; q.stopped && q.taken == 0 {
		close(q.settled)
	}
	q.advance()
}

// advance gets a worker for whatever has become ready.
func (q *Queue) advance() {
	q.pool.offer(q)
	q.pool.summon()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
