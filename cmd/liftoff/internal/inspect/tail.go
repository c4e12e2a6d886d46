package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/liftoff/liftoff/internal/remoting"
)

// toolsGroup is a consumer group that every broker is born with, so that naming it
// in a pull creates nothing.
const toolsGroup = "TOOLS_CONSUMER"

// maxQueues bounds what a route can make a tail allocate.
const maxQueues = 65536

// TailConfig says what to read.
type TailConfig struct {
	Topic string
	// Tags, if any, are the only ones wanted.
	Tags []string
	// Group is named in pulls, for brokers that check rights. It may be empty.
	Group   string
	FromEnd bool
	// Warn is told, in a sentence, of trouble that the tail outlives. It must be
	// safe for concurrent use.
	Warn func(string)
}

// Tail reads a topic without joining a group or saving an offset. Call Open, then
// Backlog, Follow or both in turn.
type Tail struct {
	client  *Client
	config  TailConfig
	sources []*source

	total, scanned atomic.Int64 // offsets of the backlog
}

// source is one broker of the topic.
type source struct {
	name    string
	addr    atomic.Pointer[string] // may change while following
	cursors []*cursor
	err     error       // why its backlog was not read in full
	down    atomic.Bool // the user has been told that it cannot be followed
}

func (s *source) endpoint() remoting.Endpoint {
	return remoting.Endpoint{Name: s.name, Addr: *s.addr.Load()}
}

func (s *source) failure(err error) error {
	return fmt.Errorf("%w %s at %s: %w", ErrUnreadable, s.name, *s.addr.Load(), err)
}

// ErrUnreadable reports a broker whose messages could not be read.
var ErrUnreadable = errors.New("cannot read from")

// Tail returns a tail that has no queues yet.
func (c *Client) Tail(config TailConfig) *Tail { return &Tail{client: c, config: config} }

// Open finds the topic's queues and the starting place in each. A broker that does
// not answer is no error yet. If the topic is not found, Follow can wait for it.
func (t *Tail) Open(ctx context.Context) error {
	servers, err := t.client.Route(ctx, t.config.Topic)
	if err != nil {
		return err
	}
	if len(t.adopt(servers)) == 0 {
		return fmt.Errorf("the permissions of %q let none of its queues be read", t.config.Topic)
	}
	var placing sync.WaitGroup
	for _, s := range t.sources {
		placing.Go(func() {
			for _, c := range s.cursors {
				if s.err = c.place(ctx, t.config.FromEnd); s.err != nil {
					return
				}
				t.total.Add(c.end - c.next)
			}
		})
	}
	placing.Wait()
	for _, s := range t.sources {
		if isLasting(s.err) {
			return s.failure(s.err)
		}
	}
	return ctx.Err()
}

// adopt takes a route in, and returns a cursor for each queue that is new. It reads
// from a broker's master, or else from its first slave.
func (t *Tail) adopt(servers []Server) (added []*cursor) {
	for i, server := range servers {
		if !server.Readable || i > 0 && servers[i-1].Broker == server.Broker {
			continue
		}
		s := t.source(server.Broker)
		s.addr.Store(&server.Addr)
		for queue := len(s.cursors); queue < min(server.ReadQueues, maxQueues); queue++ {
			c := &cursor{Tail: t, source: s, queue: queue}
			s.cursors, added = append(s.cursors, c), append(added, c)
		}
	}
	return added
}

func (t *Tail) source(name string) *source {
	for _, s := range t.sources {
		if s.name == name {
			return s
		}
	}
	s := &source{name: name}
	t.sources = append(t.sources, s)
	return s
}

func (t *Tail) group() string {
	if t.config.Group == "" {
		return toolsGroup
	}
	return t.client.onWire(t.config.Group)
}
