package remoting

import (
	"errors"
	"slices"
	"time"
)

// growPause keeps a pool that already has a connection from dialling in a loop
// when further ones are refused.
const growPause = time.Second

// pool holds the connections to one endpoint. Client.mu guards it.
type pool struct {
	endpoint Endpoint
	members  []*member // oldest first
	dialing  *dial
	failedAt time.Time // of the latest dial that failed
}

type member struct {
	conn   *Conn
	usedAt time.Time
}

// dial is one attempt to connect, shared by all who wait for it.
type dial struct {
	done chan struct{}
	conn *Conn
	err  error
	more int // dials that follow if this one succeeds
}

// pick returns the least busy of the first MinConns connections. Later ones are
// used only while those are saturated, so that they can expire afterwards.
func (c *Client) pick(p *pool) *Conn {
	var (
		now      = time.Now()
		best     *member
		bestLoad load
		usable   int
	)
	for _, m := range p.members {
		l := m.conn.load()
		if !l.usable {
			continue
		}
		usable++
		core := usable <= c.config.MinConns
		if core {
			m.usedAt = now
		}
		if best == nil || !l.saturated && (bestLoad.saturated || core && l.pending < bestLoad.pending) {
			best, bestLoad = m, l
		}
	}
	if best == nil {
		return nil
	}
	best.usedAt = now
	wantsMore := usable < c.config.MinConns || bestLoad.saturated && usable < c.config.MaxConns
	if wantsMore && now.Sub(p.failedAt) > growPause {
		c.grow(p, c.config.MinConns-usable)
	}
	return best.conn
}

// grow starts count dials, at least one, in turn, unless one is under way or the
// client is closed. It counts dials, not connections, because a server may drop
// each connection as soon as it is made.
func (c *Client) grow(p *pool, count int) {
	if p.dialing != nil || c.ctx.Err() != nil {
		return
	}
	p.dialing = &dial{done: make(chan struct{}), more: count - 1}
	c.tasks.Go(func() {
		if conn := c.dialFor(p); conn != nil {
			defer c.remove(p, conn)
			conn.run()
		}
	})
}

// dialFor tells those who wait for p's dial how it went, even if the user's dialer
// ends the goroutine.
func (c *Client) dialFor(p *pool) (conn *Conn) {
	err := errors.New("the dialer did not return")
	defer func() { c.dialed(p, conn, err) }()
	if conn, err = c.connect(p.endpoint); err == nil && c.config.OnConnect != nil {
		c.config.OnConnect(conn)
	}
	return conn
}

func (c *Client) dialed(p *pool, conn *Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := p.dialing
	p.dialing = nil
	defer close(d.done)
	if err != nil {
		if c.ctx.Err() != nil { // callers would take its context.Canceled for their own
			err = ErrClosed
		}
		d.err, p.failedAt = notSent(err), time.Now()
		return
	}
	d.conn = conn
	p.members = append(p.members, &member{conn: conn, usedAt: time.Now()})
	switch {
	case c.ctx.Err() != nil: // Close may have missed it
		conn.Close()
	case d.more > 0:
		c.grow(p, d.more)
	}
}

func (c *Client) remove(p *pool, conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.members = slices.DeleteFunc(p.members, func(m *member) bool { return m.conn == conn })
}

func (c *Client) expireLoop() {
	ticker := time.NewTicker(c.config.IdleTimeout / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.expire()
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *Client) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for e, p := range c.pools {
		for _, m := range p.members {
			if time.Since(m.usedAt) >= c.config.IdleTimeout {
				m.conn.Retire()
			}
		}
		if len(p.members) == 0 && p.dialing == nil {
			delete(c.pools, e)
		}
	}
}
