package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer"
)

const (
	// routeInterval is how often a follower looks for new queues and addresses.
	routeInterval = time.Second
	// retryPause is how long it leaves a broker alone after a failure.
	retryPause = 500 * time.Millisecond
)

// Follow shows messages as they arrive, one at a time, until ctx ends, show returns
// an error or a broker refuses for good. It outlives outages, and reads a queue that
// appears later from its start.
func (t *Tail) Follow(ctx context.Context, show func(*Message) error) error {
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)

	arrivals := make(chan []*Message)
	follow := func(cursors []*cursor, fromEnd bool) {
		for _, c := range cursors {
			followers.Go(func() { end(c.follow(ctx, fromEnd, arrivals)) })
		}
	}
	for _, s := range t.sources {
		follow(s.cursors, t.config.FromEnd)
	}
	followers.Go(func() {
		for sleep(ctx, routeInterval); ctx.Err() == nil; sleep(ctx, routeInterval) {
			if servers, err := t.client.Route(ctx, t.config.Topic); err == nil { // else the last route stays
				follow(t.adopt(servers), false)
			}
		}
	})
	for {
		select {
		case messages := <-arrivals:
			for _, m := range messages {
				if err := show(m); err != nil {
					return err
				}
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *cursor) follow(ctx context.Context, fromEnd bool, arrivals chan<- []*Message) error {
	for ctx.Err() == nil {
		if len(c.pulled) > 0 {
			select {
			case arrivals <- c.pulled:
				c.pulled = nil
			case <-ctx.Done():
			}
		}
		switch err := c.await(ctx, fromEnd); {
		case ctx.Err() != nil:
		case isLasting(err):
			return c.source.failure(err)
		case err != nil:
			if !c.source.down.Swap(true) {
				c.config.Warn(fmt.Sprintf("Still trying, but %v", c.source.failure(err)))
			}
			sleep(ctx, retryPause)
		case len(c.pulled) > 0 && c.source.down.Swap(false):
			c.config.Warn(fmt.Sprintf("Reading from %s again.", c.source.name))
		}
	}
	return ctx.Err()
}

// await makes one try for the queue's next messages.
func (c *cursor) await(ctx context.Context, fromEnd bool) error {
	if !c.placed {
		return c.place(ctx, fromEnd)
	}
	from := c.next
	err := c.pull(ctx, true)
	if err == nil && c.next == from {
		sleep(ctx, idlePause)
	}
	return err
}

func isLasting(err error) bool {
	var answer *producer.BrokerError
	return errors.Is(err, producer.ErrUnauthorized) || errors.As(err, &answer) && answer.Code == protocol.SubscriptionGroupNotExist
}
