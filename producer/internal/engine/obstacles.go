package engine

import (
	"errors"
	"slices"

	"github.com/liftoff/liftoff/route"
)

// Obstacles returns what is known to keep a topic's free and its keyed messages from
// being stored, or nil. It counts as a use of the topic and of its brokers.
func (e *Engine) Obstacles(name string) (free, keyed error) {
	e.lock()
	defer e.unlock()
	if e.refusing {
		return ErrClosed, ErrClosed
	}
	t := e.useTopic(name)
	e.poll(t)
	if t.parcels == 0 {
		e.setIdle(t)
	}
	if t.route == nil {
		err := e.config.Transport.NoRoute()
		return err, err
	}
	if errs := e.obstaclesOf(t, t.route.Queues); !slices.Contains(errs, nil) {
		free = errors.Join(errs...)
	}
	return free, errors.Join(e.obstaclesOf(t, t.keys.Queues())...)
}

// obstaclesOf has an element for each broker of queues, nil for one that is available.
func (e *Engine) obstaclesOf(t *topic, queues []route.Queue) (errs []error) {
	if len(queues) == 0 {
		return []error{ErrNoRoute}
	}
	for i, q := range queues {
		switch b := t.brokers[q.Broker]; {
		case i > 0 && q.Broker == queues[i-1].Broker:
		case b == nil: // An order topic lists a broker even while it is away.
			errs = append(errs, ErrNoRoute)
		default:
			errs = append(errs, b.Obstacle(e.now))
		}
	}
	return errs
}
