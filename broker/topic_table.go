package broker

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

// maxTopics bounds what clients can make a broker remember, and keeps its
// registration within a frame.
const maxTopics = 50_000

// topicTable holds a broker's topics, and numbers their changes so that a
// nameserver need only be told what is new.
type topicTable struct {
	mu       sync.Mutex // guards what follows
	topics   map[string]topicRevision
	readOnly bool
	version  protocol.DataVersion
	upheaval int64 // the latest change that was more than one topic's update
}

type topicRevision struct {
	protocol.TopicConfig

	changedAt int64
}

func newTopicTable(c config) *topicTable {
	t := &topicTable{topics: make(map[string]topicRevision), upheaval: 1}
	for _, topic := range c.initialTopics() {
		t.topics[topic.Name] = topicRevision{topic, t.change()}
	}
	return t
}

func (t *topicTable) get(name string) (protocol.TopicConfig, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	topic, ok := t.topics[name]
	return topic.TopicConfig, ok
}

func (t *topicTable) put(topic protocol.TopicConfig) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.set(topic)
}

func (t *topicTable) putIfAbsent(topic protocol.TopicConfig) (current protocol.TopicConfig, created bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if existing, ok := t.topics[topic.Name]; ok {
		return existing.TopicConfig, false, nil
	}
	err = t.set(topic)
	return topic, err == nil, err
}

func (t *topicTable) set(topic protocol.TopicConfig) error {
	if _, ok := t.topics[topic.Name]; !ok && len(t.topics) >= maxTopics {
		return fmt.Errorf("the bundled broker holds at most %d topics", maxTopics)
	}
	topic.Name = strings.Clone(topic.Name) // which would pin a request's whole header
	t.topics[topic.Name] = topicRevision{topic, t.change()}
	return nil
}

func (t *topicTable) delete(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.topics, name)
	t.upheaval = t.change()
}

func (t *topicTable) setReadOnly(readOnly bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readOnly, t.upheaval = readOnly, t.change()
}

func (t *topicTable) isReadOnly() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readOnly
}

func (t *topicTable) change() int64 {
	t.version = protocol.DataVersion{Counter: t.version.Counter + 1, Timestamp: time.Now().UnixMilli()}
	return t.version.Counter
}

// changesSince returns what someone lacks who knows the table up to a change,
// and whether that is all of it, as it is for 0.
func (t *topicTable) changesSince(known int64) (changes protocol.Registration, all bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes = protocol.Registration{Version: t.version, Topics: make(map[string]protocol.TopicConfig)}
	all = known < t.upheaval
	for name, topic := range t.topics {
		if t.readOnly {
			topic.Perm &^= protocol.PermWrite
		}
		if all || topic.changedAt > known {
			changes.Topics[name] = topic.TopicConfig
		}
	}
	return changes, all
}
