package offsets

import (
	"context"
	"sync"

	"github.com/liftoff/liftoff/consumer/internal/remote"
	"github.com/liftoff/liftoff/route"
)

// Memory keeps the offsets of a member that reads every queue for itself. It is
// safe for concurrent use.
type Memory struct {
	origins

	savedMu sync.Mutex // guards saved
	saved   map[route.Queue]int64
}

// InMemory returns offsets of which none is saved.
func InMemory(brokers *remote.Brokers, start Start) *Memory {
	return &Memory{origins: origins{brokers: brokers, start: start}, saved: make(map[route.Queue]int64)}
}

// Load returns where to read a queue from.
func (m *Memory) Load(ctx context.Context, q route.Queue) (int64, error) {
	m.savedMu.Lock()
	offset, saved := m.saved[q]
	m.savedMu.Unlock()
	if saved || m.topicOf(q) == nil {
		return offset, nil
	}
	return m.search(ctx, q)
}

// Save records the next offset to read of a queue. It cannot fail.
func (m *Memory) Save(_ context.Context, q route.Queue, offset int64) error {
	m.savedMu.Lock()
	defer m.savedMu.Unlock()
	m.saved[q] = offset
	return nil
}
