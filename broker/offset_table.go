package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/liftoff/liftoff/internal/host"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/store"
)

// What clients can make a broker remember.
const (
	maxGroups = 50_000
	maxClaims = 1_000_000 // offsets, and locks
)

// claim is a consumer group's stake in a queue.
type claim struct {
	group string
	queue store.Queue
}

// offsetTable knows every consumer group, and how far it has read. Its zero
// value is empty.
type offsetTable struct {
	mu      sync.Mutex // guards what follows
	groups  map[string]bool
	offsets map[claim]int64
}

// ensureGroup creates a consumer group at its first mention.
func (t *offsetTable) ensureGroup(name string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch err := protocol.CheckGroup(name); {
	case err != nil:
		return host.Refuse(protocol.SubscriptionGroupNotExist, err.Error())
	case t.groups[name]:
		return nil
	case len(t.groups) == maxGroups:
		return host.Refuse(protocol.SubscriptionGroupNotExist, fmt.Sprintf("the bundled broker holds at most %d groups", maxGroups))
	case t.groups == nil:
		t.groups, t.offsets = make(map[string]bool), make(map[claim]int64)
	}
	t.groups[strings.Clone(name)] = true
	return nil
}

func (t *offsetTable) hasGroup(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.groups[name]
}

func (t *offsetTable) groupNames() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.groups))
}

func (t *offsetTable) save(group string, queue store.Queue, offset int64) error {
	if err := t.ensureGroup(group); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	queue.Topic = strings.Clone(queue.Topic) // which would pin a request's whole header
	key := claim{strings.Clone(group), queue}
	if _, ok := t.offsets[key]; !ok && len(t.offsets) == maxClaims {
		return fmt.Errorf("the bundled broker holds at most %d consumer offsets", maxClaims)
	}
	t.offsets[key] = offset
	return nil
}

func (t *offsetTable) load(group string, queue store.Queue) (int64, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if offset, ok := t.offsets[claim{group, queue}]; ok && offset >= 0 {
		return offset, true
	}
	return 0, false
}

func (t *offsetTable) deleteTopic(topic string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.offsets, func(c claim, _ int64) bool { return c.queue.Topic == topic })
}
