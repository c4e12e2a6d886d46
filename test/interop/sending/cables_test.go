package sending_test

import (
	"context"
	"net"
	"sync"
)

// cables are the connections that a producer has dialled.
type cables struct {
	mu    sync.Mutex // guards conns
	conns []*net.TCPConn
}

func (c *cables) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, conn.(*net.TCPConn))
	return conn, nil
}

// cut makes the servers see the end of each connection, and close it.
func (c *cables) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.CloseWrite() // It fails only if the connection is already gone.
	}
	c.conns = nil
}
