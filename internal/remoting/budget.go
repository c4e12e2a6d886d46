package remoting

import (
	"context"
	"errors"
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
// server. Whoever fits goes first, so a frame does not wait behind larger ones.
// Its zero value is unused.
type budget struct {
	mu      sync.Mutex // guards what follows
	used    int
	waiting int
	freed   chan struct{} // closed when used falls; nil while nobody waits
}

// lease is a connection's part of a budget.
type lease struct {
	budget *budget
	conn   *Conn
	size   int
	stall  *time.Timer // nil unless it is the peer's move; guarded by budget.mu
}

// take waits for a lease, and fails only if the connection ends.
func (b *budget) take(c *Conn, size int) (*lease, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.used+size > budgetSize && c.ctx.Err() == nil {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.waiting++
		b.mu.Unlock()
		select {
		case <-freed:
		case <-c.ctx.Done():
		}
		b.mu.Lock()
		b.waiting--
	}
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	b.used += size
	return &lease{budget: b, conn: c, size: size}, nil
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
	inTheWay := l.stall != nil && l.budget.waiting > 0
	if l.stall != nil && !inTheWay {
		l.stall.Reset(leaseStall)
	}
	l.budget.mu.Unlock()
	if inTheWay {
		l.conn.abort(errHoarding)
	}
}

// release gives the lease back. It does nothing to a nil one.
func (l *lease) release() {
	if l == nil {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= l.size
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
