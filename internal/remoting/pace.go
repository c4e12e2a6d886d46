package remoting

// pacer lets the answers of a server's connection into memory one at a time.
type pacer struct {
	budget *budget
	turn   chan struct{} // holds a token while an answer is made, or a large one is written
}

// Pace calls reply, which answers with about size bytes, once the peer has taken
// most of its earlier answers and the server has room for this one. It blocks
// until then, and does not call reply if the connection ends first. Handlers
// whose answers can far outweigh their requests use it, on a server only.
func (r *Request) Pace(size int, reply func()) {
	c := r.Conn
	select {
	case c.pacer.turn <- struct{}{}:
	case <-c.ctx.Done():
		return
	}
	if size <= smallFrame {
		if c.await(func() bool { return !c.out.full() }) == nil {
			reply()
		}
		<-c.pacer.turn
		return
	}
	l, err := c.pacer.budget.take(c, min(size, MaxFrameSize))
	if err != nil {
		return // and nobody needs the turn any more
	}
	reply()
	go func() {
		c.awaitWritten(l)
		l.release()
		<-c.pacer.turn
	}()
}

// awaitWritten returns once what is queued now has left, or the connection ends.
func (c *Conn) awaitWritten(l *lease) {
	c.mu.Lock()
	written, end := c.out.written, c.out.accepted
	c.mu.Unlock()
	progressed := func() bool {
		before := written
		written = c.out.written
		return written > before
	}
	for written < end {
		if l.awaitPeer(func() error { return c.await(progressed) }) != nil {
			return
		}
	}
}

// await returns once ready holds under c.mu, or with an error if the connection ends.
func (c *Conn) await(ready func() bool) error {
	err := c.lockWhen(c.ctx, ready)
	if err == nil {
		c.mu.Unlock()
	}
	return err
}
