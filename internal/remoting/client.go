package remoting

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// Endpoint is a server that a [Client] keeps a pool for. Name tells apart the
// brokers that a proxy offers at one address, and may be empty.
type Endpoint struct {
	Name, Addr string
}

// ClientConfig configures a [Client]. Its zero value works.
type ClientConfig struct {
	Config
	// Dial opens a connection. Nil uses a [net.Dialer].
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// DialsSockets vouches that Dial opens the system's sockets. Otherwise it gets
	// the Standard transport, since it may be dialling inside a synctest bubble,
	// which netpoll's pollers would outlive.
	DialsSockets bool
	// TLS, if not nil, secures every connection.
	TLS *tls.Config
	// DialTimeout bounds a dial and its handshake. Zero means 3 s.
	DialTimeout time.Duration
	// MinConns is the size of a pool in use, and MaxConns the size to which it
	// grows while its connections are saturated. Zero means 1 and MinConns.
	MinConns, MaxConns int
	// IdleTimeout is how long an unused connection is kept. Zero means 2 min.
	IdleTimeout time.Duration
	// OnConnect is told of each new connection before any caller gets it. It
	// must not block.
	OnConnect func(*Conn)
}

// Client keeps a pool of connections for each endpoint. It dials lazily, and
// once however many callers wait. It is safe for concurrent use.
type Client struct {
	config ClientConfig
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu    sync.Mutex // guards pools and what they hold; taken before a Conn's
	pools map[Endpoint]*pool
}

// NewClient returns a client that has no connection yet. It must be closed.
func NewClient(config ClientConfig) *Client {
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	} else if !config.DialsSockets {
		config.Transport = Standard
	}
	config.DialTimeout = cmp.Or(config.DialTimeout, 3*time.Second)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, 2*time.Minute)
	config.MinConns = max(config.MinConns, 1)
	config.MaxConns = max(config.MaxConns, config.MinConns)
	if config.Transport == Netpoll {
		prepareNetpoll()
	}
	c := &Client{config: config, pools: make(map[Endpoint]*pool)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.tasks.Go(c.expireLoop)
	return c
}

// Ready returns a live connection to e, or nil if there is none. It never waits.
// The connection is saturated only if all are.
func (c *Client) Ready(e Endpoint) *Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[e]; p != nil {
		return c.pick(p)
	}
	return nil
}

// Conn returns a live connection to e, waiting for a dial until ctx ends. Its
// errors are all [ErrNotSent].
func (c *Client) Conn(ctx context.Context, e Endpoint) (*Conn, error) {
	conn, d := c.connOrDial(e)
	if conn != nil {
		return conn, nil
	}
	return d.await(ctx, e)
}

// Spare dials one more connection to e than its pool would have, or joins a dial
// under way. The pool turns to it only when the older ones are retired or saturated.
func (c *Client) Spare(ctx context.Context, e Endpoint) (*Conn, error) {
	c.mu.Lock()
	p := c.pool(e)
	c.grow(p, 1)
	d := p.dialing
	c.mu.Unlock()
	return d.await(ctx, e)
}

// await takes a nil dial for that of a closed client.
func (d *dial) await(ctx context.Context, e Endpoint) (*Conn, error) {
	if d == nil {
		return nil, notSent(ErrClosed)
	}
	select {
	case <-d.done:
		return d.conn, d.err
	case <-ctx.Done():
		return nil, notSent(fmt.Errorf("connecting to %s: %w", e.Addr, ctx.Err()))
	}
}

// connOrDial returns neither once the client is closed.
func (c *Client) connOrDial(e Endpoint) (*Conn, *dial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pool(e)
	if conn := c.pick(p); conn != nil {
		return conn, nil
	}
	c.grow(p, c.config.MinConns)
	return nil, p.dialing
}

func (c *Client) pool(e Endpoint) *pool {
	if c.pools[e] == nil {
		c.pools[e] = &pool{endpoint: e}
	}
	return c.pools[e]
}

// Call makes a call on a connection to e; see [Conn.Call].
func (c *Client) Call(ctx context.Context, e Endpoint, request *Frame) (*Frame, error) {
	conn, err := c.Conn(ctx, e)
	if err != nil {
		return nil, err
	}
	return conn.Call(ctx, request)
}

// Conns returns every open connection. Using them this way does not put off
// their expiry, which suits heartbeats.
func (c *Client) Conns() []*Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	var conns []*Conn
	for _, p := range c.pools {
		for _, m := range p.members {
			conns = append(conns, m.conn)
		}
	}
	return conns
}

// Close drops every connection, and returns when their pending calls have
// failed. It may be called again.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	for _, conn := range c.Conns() {
		conn.Close()
	}
	c.tasks.Wait()
}

func (c *Client) connect(e Endpoint) (*Conn, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.config.DialTimeout)
	defer cancel()
	raw, err := c.config.Dial(ctx, "tcp", e.Addr)
	if errors.Is(err, os.ErrDeadlineExceeded) { // A dial ends with either error, by which timer fires first.
		return nil, fmt.Errorf("%w: %w", err, context.DeadlineExceeded)
	}
	if err != nil {
		return nil, err
	}
	if c.config.TLS != nil {
		if raw, err = secure(ctx, raw, c.config.TLS, e.Addr); err != nil {
			return nil, err
		}
	}
	conn, err := newConn(raw, c.config.Config)
	if err != nil {
		return nil, err
	}
	conn.endpoint = e
	return conn, nil
}

// secure makes the TLS handshake, and has closed raw if it fails.
func secure(ctx context.Context, raw net.Conn, config *tls.Config, addr string) (net.Conn, error) {
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", addr, err)
	}
	return conn, nil
}
