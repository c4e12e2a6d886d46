package broker

// This file shows the messages that a broker holds back.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

// DelayedMessages returns the messages that wait for a delay level or a timer
// before they enter the topic, with the soonest DueAt first. A consumer's retries
// wait to enter "%RETRY%" and the name of its group. Their Offset is -1.
func (s *Server) DelayedMessages(topic string) []Message {
	return s.exportHolds(append(s.levels.holds(topic), s.timers.holds(topic)...))
}

// HalfMessages returns the messages of the topic's open transactions, with the
// soonest check first. A transaction is open until it is decided, or given up
// after 15 checks. Their Offset is -1, and their property TRANSACTION_CHECK_TIMES
// counts the checks so far, if there were any.
func (s *Server) HalfMessages(topic string) []Message { return s.exportHolds(s.halves.holds(topic)) }

// holdOf describes a draft that is parked at a position.
func holdOf(d *draft, position int64, due time.Time) hold {
	return hold{position, strings.Clone(d.properties[protocol.PropRealTopic]), due}
}

func (s *Server) exportHolds(holds []hold) []Message {
	slices.SortFunc(holds, func(a, b hold) int { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.position, b.position)) })
	messages := make([]Message, 0, len(holds))
	for _, h := range holds {
		stored, ok := s.store.Lookup(h.position)
		if !ok {
			continue
		}
		m := s.export(stored)
		m.Topic, m.Offset, m.DueAt = h.topic, -1, h.due
		m.QueueID, _ = strconv.Atoi(m.Properties[protocol.PropRealQueueID]) // divert wrote it
		if checks := s.checks.count(h.position); checks > 0 {
			m.Properties[protocol.PropCheckTimes] = strconv.Itoa(checks)
		}
		messages = append(messages, m)
	}
	return messages
}
