package broker

// This file shows the messages that a broker holds back.

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/store"
)

// DelayedMessages returns the messages that wait for a delay level or a timer
// before they enter the topic, with the soonest DueAt first. A consumer's retries
// wait to enter "%RETRY%" and the name of its group. Their Offset is -1.
func (s *Server) DelayedMessages(topic string) []Message {
	return slices.Collect(s.Find(Query{State: Delayed, Topic: topic}))
}

// HalfMessages returns the messages of the topic's open transactions, with the
// soonest check first. A transaction is open until it is decided, or given up
// after 15 checks. Their Offset is -1, and their property TRANSACTION_CHECK_TIMES
// counts the checks so far, if there were any.
func (s *Server) HalfMessages(topic string) []Message {
	return slices.Collect(s.Find(Query{State: Half, Topic: topic}))
}

// HeldCount returns how many delayed and half messages wait, in all topics.
func (s *Server) HeldCount() (delayed, half int) {
	return s.levels.count() + s.timers.count(), s.halves.count()
}

// holdOf describes a draft that is parked at a position.
func holdOf(d *draft, position int64, due time.Time) hold {
	return hold{position, strings.Clone(d.properties[protocol.PropRealTopic]), due}
}

func (s *Server) findHeld(q Query, tables ...func() []*hold) iter.Seq[Message] {
	matches := q.matcher()
	return func(yield func(Message) bool) {
		var found []heldMessage
		for _, holds := range tables {
			for _, h := range holds() {
				if cmp.Or(q.Topic, h.topic) == h.topic && !h.due.Before(q.From) {
					found = append(found, heldMessage{h.due.UnixNano(), h})
				}
			}
		}
		slices.SortFunc(found, func(a, b heldMessage) int {
			if a.dueNanos != b.dueNanos {
				return cmp.Compare(a.dueNanos, b.dueNanos)
			}
			return cmp.Compare(a.position, b.position)
		})
		for _, h := range found {
			if m, ok := s.store.Lookup(h.position); ok && matches(m) && !yield(s.exportHeld(m, h.hold)) {
				return
			}
		}
	}
}

// heldMessage has its sort key at hand.
type heldMessage struct {
	dueNanos int64
	*hold
}

func (s *Server) exportHeld(stored store.Message, h *hold) Message {
	m := s.export(stored)
	m.Topic, m.Offset, m.DueAt = h.topic, -1, h.due
	m.QueueID, _ = strconv.Atoi(m.Properties[protocol.PropRealQueueID]) // divert wrote it
	if checks := s.checks.count(h.position); checks > 0 {
		m.Properties[protocol.PropCheckTimes] = strconv.Itoa(checks)
	}
	return m
}
