package remoting

import (
	"errors"
	"time"
)

// netpoll reads whatever arrives, however far behind its reader is, so the only
// bound on a connection's input is to cut it. A client's reader never blocks
// and checks for itself; a server's can, and needs the watchdog.
const (
	maxUnread      = 2 * MaxFrameSize
	maxUnreadTotal = 8 * MaxFrameSize
	watchInterval  = 10 * time.Millisecond // at 100 ms a flood peaks three times higher
)

var errFlood = errors.New("the peer sends faster than it is served")

func (s *Server) watchInput() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			for s.cutWorstFlooder() {
			}
		case <-s.ctx.Done():
			return
		}
	}
}

// cutWorstFlooder cuts the connection with the most unread input if it, or all
// of them together, hold too much.
func (s *Server) cutWorstFlooder() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		worst       *Conn
		most, total int
	)
	for c := range s.conns {
		unread := c.unread()
		total += unread
		if unread > most {
			worst, most = c, unread
		}
	}
	if most <= maxUnread && total <= maxUnreadTotal {
		return false
	}
	worst.abort(errFlood)
	return true
}

func (c *Conn) unread() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return 0
	}
	return c.socket.unread()
}
