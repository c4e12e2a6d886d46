package buffer

import "sync/atomic"

// FlushGroup counts the messages accepted between two flushes. It is done when it
// has been sealed, all of them have been reported, and the group before it is done.
type FlushGroup struct {
	// pending has one for each message, one until Seal, and one for the group before.
	pending atomic.Int64
	next    *FlushGroup
	done    chan struct{}
}

// NewFlushGroup returns a producer's first group.
func NewFlushGroup() *FlushGroup { return newFlushGroup(1) }

func newFlushGroup(pending int64) *FlushGroup {
	g := &FlushGroup{done: make(chan struct{})}
	g.pending.Store(pending)
	return g
}

// Add counts n more messages. It must come before Seal.
func (g *FlushGroup) Add(n int) { g.pending.Add(int64(n)) }

// Seal ends g, and returns the group that follows it.
func (g *FlushGroup) Seal() *FlushGroup {
	g.next = newFlushGroup(2)
	g.Settle(1)
	return g.next
}

// Settle records that n of g's messages have been reported.
func (g *FlushGroup) Settle(n int) {
	for g.pending.Add(-int64(n)) == 0 {
		close(g.done)
		g, n = g.next, 1
	}
}

// Done returns a channel that is closed when g is done.
func (g *FlushGroup) Done() <-chan struct{} { return g.done }
