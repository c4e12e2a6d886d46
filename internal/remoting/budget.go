package remoting

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// budgetSize is what a server holds of large requests, and again of large
	// answers. It takes two of the largest, and leaves room beside them.
	budgetSize = 2*MaxFrameSize + 8<<20
	// smallFrame is the most that needs no lease.
	smallFrame = 32 << 10
	// leaseStall is how long a peer may hold a lease without moving its frame on,
	// while others wait for one.
	leaseStall = time.Second
)

var errHoarding = errors.New("the peer has stalled in a large frame while others wait")

// budget bounds the memory that large frames take over all connections of a
// server. A frame that fits never waits behind larger ones. Its zero value is unused.
type budget struct {
	mu      sync.Mutex // guards what follows
	used    int
	waiting []*lease // oldest first; none of them fits
	// newestNext alternates, so that nobody waits for ever, and a newcomer does not
	// wait for a crowd of stalled peers to be cut.
	newestNext bool
}

// lease is a connection's part of a budget.
type lease struct {
	budget  *budget
	conn    *Conn
	size    int
	granted chan struct{}
	stall   *time.Timer // nil unless it is the peer's move; guarded by budget.mu
}

// take waits for a lease, and fails only if the connection ends.
func (b *budget) take(c *Conn, size int) (*lease, error) {
	l := &lease{budget: b, conn: c, size: size, granted: make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, l)
	b.grant()
	b.mu.Unlock()
	select {
	case <-l.granted:
		return l, nil
	case <-c.ctx.Done():
		l.release()
		return nil, context.Cause(c.ctx)
	}
}

// grant hands out what is free, under b.mu.
func (b *budget) grant() {
	for {
		chosen := -1
		for i, l := range b.waiting {
			if b.used+l.size <= budgetSize && (chosen < 0 || b.newestNext) {
				chosen = i
			}
		}
		if chosen < 0 {
			return
		}
		l := b.waiting[chosen]
		b.waiting = slices.Delete(b.waiting, chosen, chosen+1)
		b.used, b.newestNext = b.used+l.size, !b.newestNext
		close(l.granted)
	}
}

// awaitPeer runs step, which waits for the peer and returns if the connection
// ends. It ends the connection if that takes too long while others wait.
func (l *lease) awaitPeer(step func() error) error {
	b := l.budget
	b.mu.Lock()
	l.stall = time.AfterFunc(leaseStall, l.cutIfInTheWay)
	b.mu.Unlock()

	err := step()

	b.mu.Lock()
	defer b.mu.Unlock()
	l.stall.Stop()
	l.stall = nil
	return err
}

func (l *lease) cutIfInTheWay() {
	l.budget.mu.Lock()
	inTheWay := l.stall != nil && len(l.budget.waiting) > 0
	if l.stall != nil && !inTheWay {
		l.stall.Reset(leaseStall)
	}
	l.budget.mu.Unlock()
	if inTheWay {
		l.conn.abort(errHoarding)
	}
}

// release gives the lease back, or withdraws the wish for it. It does nothing to a nil one.
func (l *lease) release() {
	if l == nil {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, l); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		return
	}
	b.used -= l.size
	b.grant()
}
