package consuming_test

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/consumer"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/route"
)

const retryTopic, deadLetterTopic = "%RETRY%" + group, "%DLQ%" + group

// place is where a message was first stored.
type place struct {
	queue  route.Queue
	offset int64
}

func placeOf(m broker.Message) place {
	return place{route.Queue{Topic: m.Topic, Broker: m.Broker, ID: m.QueueID}, m.Offset}
}

// tally shows how hard a run was.
type tally struct {
	Stored, Attempts, Repeats, DeadLetters int
}

// audit follows the handlers of all members. It is safe for concurrent use.
type audit struct {
	plan    plan
	cluster *embedded.Cluster
	began   time.Time

	mu                sync.Mutex // guards what follows
	history, findings []string
	attempts          int
	successes         map[string]int   // by id
	handled           map[place]bool   // with success
	tried             map[place]string // to the end of an attempt; the value is the id
	running           map[route.Queue]string
}

func newAudit(p plan, cluster *embedded.Cluster) *audit {
	return &audit{
		plan: p, cluster: cluster, began: time.Now(),
		successes: map[string]int{}, handled: map[place]bool{}, tried: map[place]string{}, running: map[route.Queue]string{},
	}
}

func (a *audit) line(format string, args ...any) string {
	return fmt.Sprintf("%8.3f ", time.Since(a.began).Seconds()) + fmt.Sprintf(format, args...)
}

func (a *audit) note(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.history = append(a.history, a.line(format, args...))
}

func (a *audit) find(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.findLocked(format, args...)
}

func (a *audit) findLocked(format string, args ...any) {
	a.findings = append(a.findings, a.line(format, args...))
}

// begin holds an ordered group to its order: a message is not begun until the one
// before it has succeeded or is a dead letter, and without faults not beside another.
func (a *audit) begin(member string, batch []*consumer.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.attempts += len(batch)
	first := batch[0]
	if !a.plan.Ordered {
		return
	}
	before := place{first.Queue, first.Offset - 1}
	if before.offset >= 0 && !a.handled[before] && !ids(a.cluster.Messages(deadLetterTopic))[a.tried[before]] {
		a.findLocked("%s began %v at %d, before the message ahead of it was done", member, first.Queue, first.Offset)
	}
	for i, m := range batch {
		// A dead letter whose send-back drew no answer may be tried again without its neighbours.
		if m.Offset != first.Offset+int64(i) && (!a.plan.Rough || i > 0 && m.Offset <= batch[i-1].Offset) {
			a.findLocked("%s got a batch of %v that is out of order at %d", member, m.Queue, m.Offset)
		}
	}
	if other := a.running[first.Queue]; other != "" && !a.plan.Rough {
		a.findLocked("%s began %v at %d while %s was at it", member, first.Queue, first.Offset, other)
	}
	a.running[first.Queue] = member
}

func (a *audit) end(member string, batch []*consumer.Message, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, batch[0].Queue)
	for _, m := range batch {
		if a.tried[place{m.Queue, m.Offset}] = m.ID; err != nil {
			continue
		}
		a.handled[place{m.Queue, m.Offset}] = true
		if a.successes[m.ID]++; a.successes[m.ID] > 1 && !a.plan.mayRepeat() {
			a.findLocked("%s repeated %v at %d", member, m.Queue, m.Offset)
		}
	}
}

// checkOffsets finds a saved offset that has passed a message which was neither
// handled nor handed back. It reads the offsets first, as the rest only grows.
func (a *audit) checkOffsets() {
	saved := make(map[route.Queue]int64)
	for _, o := range a.cluster.Offsets(group, topic) {
		saved[route.Queue{Topic: topic, Broker: o.Broker, ID: o.QueueID}] = o.Saved
	}
	handedBack := ids(slices.Concat(a.cluster.DelayedMessages(retryTopic), a.cluster.Messages(retryTopic), a.cluster.Messages(deadLetterTopic)))
	a.mu.Lock()
	defer a.mu.Unlock()
	for q, offset := range saved {
		for p := (place{q, 0}); p.offset < offset; p.offset++ {
			if !a.handled[p] && !handedBack[a.tried[p]] {
				a.findLocked("the saved offset %d of %v has passed %d", offset, q, p.offset)
			}
		}
	}
}

// finish finds the messages that were lost, and returns all findings.
func (a *audit) finish(total *tally) []string {
	a.checkOffsets()
	stored, dead := a.cluster.Messages(topic), ids(a.cluster.Messages(deadLetterTopic))
	for _, m := range stored {
		if a.successes[m.ID] == 0 && !dead[m.ID] {
			a.find("%+v was neither handled nor dead-lettered", placeOf(m))
		}
	}
	for _, n := range a.successes {
		total.Repeats += n - 1
	}
	total.Stored, total.Attempts, total.DeadLetters = total.Stored+len(stored), total.Attempts+a.attempts, total.DeadLetters+len(dead)
	return a.findings
}

func ids(messages []broker.Message) map[string]bool {
	set := make(map[string]bool, len(messages))
	for _, m := range messages {
		set[m.ID] = true
	}
	return set
}
