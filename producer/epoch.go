package producer

import "sync/atomic"

// epoch counts the messages accepted between two flushes. It is done when it has
// been sealed, all of them have been reported, and the epoch before it is done.
type epoch struct {
	balance atomic.Int64 // falls below zero until seal adds what was accepted
	next    *epoch
	done    chan struct{}
}

func firstEpoch() *epoch {
	first := newEpoch()
	first.settle(1) // it has no predecessor to wait for
	return first
}

func newEpoch() *epoch { return &epoch{done: make(chan struct{})} }

// seal ends p, in which accepted messages came, and returns its successor.
func (p *epoch) seal(accepted int64) *epoch {
	p.next = newEpoch()
	p.settle(-(accepted + 1)) // the one is its predecessor
	return p.next
}

// settle records that n of p's messages have been reported.
func (p *epoch) settle(n int64) {
	for p.balance.Add(-n) == 0 {
		close(p.done)
		p, n = p.next, 1
	}
}
