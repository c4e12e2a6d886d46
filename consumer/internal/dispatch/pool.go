// Package dispatch hands pulled messages to a bounded number of workers, queue by
// queue in turn, and knows how far each queue is done. It has no sockets.
package dispatch

import "sync"

// Pool is the workers that all queues share. It starts them as they are needed.
// It is safe for concurrent use.
type Pool struct {
	limit, batch int

	mu   sync.Mutex // guards what follows, and every Queue of the pool
	work sync.Cond  // wakes an idle worker
	left sync.Cond  // tells Close that a worker has left
	// first and last are the ends of the line of queues that have an item to take.
	first, last         *Queue
	workers, idle, busy int
	// summoned is set from when a worker is woken or started until it has the lock.
	// Each worker summons the next, so quick handlers do not wake the whole pool.
	summoned       bool
	paused, closed bool
}

// NewPool returns a pool of at most workers, each of which takes up to batch items
// of one queue at a time. It must be closed.
func NewPool(workers, batch int) *Pool {
	p := &Pool{limit: workers, batch: batch}
	p.work.L, p.left.L = &p.mu, &p.mu
	return p
}

// SetPaused stops workers from taking items, or lets them again.
func (p *Pool) SetPaused(paused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = paused
	p.summon()
}

// Close ends the workers. It does not wait for one that is inside a handler.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.work.Broadcast()
	for p.workers > p.busy {
		p.left.Wait()
	}
}

// offer puts q in the line if it has an item to take.
func (p *Pool) offer(q *Queue) {
	if q.inLine || !q.ready() {
		return
	}
	q.inLine = true
	if p.first == nil {
		p.first = q
	} else {
		p.last.behind = q
	}
	p.last = q
}

func (p *Pool) summon() {
	switch {
	case p.first == nil || p.summoned || p.paused || p.closed:
	case p.idle > 0:
		p.summoned = true
		p.idle--
		p.work.Signal()
	case p.workers < p.limit:
		p.summoned = true
		p.workers++
		go p.run()
	}
}

func (p *Pool) run() {
	p.mu.Lock()
	defer func() { // A handler may also end the worker with runtime.Goexit.
		p.workers--
		p.left.Signal()
		p.summon()
		p.mu.Unlock()
	}()
	p.summoned = false
	var items []*Item
	for !p.closed {
		if p.first == nil || p.paused {
			p.idle++
			p.work.Wait()
			p.summoned = false
			continue
		}
		q := p.first
		p.first, q.behind, q.inLine = q.behind, nil, false
		if q.ready() { // It may have stopped while in the line.
			items = q.take(items[:0], p.batch)
			p.offer(q)
			p.summon()
			p.handle(q, items)
			clear(items)
		}
	}
}

// handle gives up the lock while the handler runs, and has it again however that ends.
func (p *Pool) handle(q *Queue, items []*Item) {
	p.busy++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		p.busy--
	}()
	q.config.Handle(items)
}
