package remote

import (
	"context"
	"sync"
	"time"

	"github.com/liftoff/liftoff/route"
)

// firstSaveWait bounds the wait for another queue's save, so that one lost answer
// does not cost a member that stops all its offsets.
const firstSaveWait = 500 * time.Millisecond

// firstSaves lets saves for a topic go to a broker one at a time, until one has
// worked. A real broker makes a group's table for the topic at the first save, without
// a lock, so of two that come together it can acknowledge both and keep one.
type firstSaves struct {
	mu sync.Mutex // guards turns
	// A channel holds the turn while no save has it, and is closed once one has worked.
	turns map[brokerTopic]chan struct{}
}

type brokerTopic struct{ broker, topic string }

// inTurn calls save, which is for q, unless ctx ends first.
func (f *firstSaves) inTurn(ctx context.Context, q route.Queue, save func() error) error {
	turn, mine := f.turnOf(brokerTopic{q.Broker, q.Topic}), false
	select {
	case _, mine = <-turn:
	case <-time.After(firstSaveWait):
	case <-ctx.Done():
		return ctx.Err()
	}
	err := save()
	switch {
	case mine && err == nil:
		close(turn)
	case mine:
		turn <- struct{}{}
	}
	return err
}

func (f *firstSaves) turnOf(key brokerTopic) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.turns[key] == nil {
		f.turns[key] = make(chan struct{}, 1)
		f.turns[key] <- struct{}{}
	}
	return f.turns[key]
}
