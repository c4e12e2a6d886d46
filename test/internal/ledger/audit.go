package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// auditor compares a ledger with the brokers, once nothing can change either.
type auditor struct {
	retries  int
	removed  []route.Queue
	copies   map[*Entry][]broker.Message // in the order stored
	findings []string
	tally    Tally
}

// Audit describes each contract that was broken, given the cluster, the Stats of
// the closed producer, and its number of retries.
func (l *Ledger) Audit(cluster *embedded.Cluster, stats producer.Stats, retries int) (findings []string, tally Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := &auditor{retries: retries, removed: l.removed, copies: make(map[*Entry][]broker.Message)}
	a.check(l, cluster, stats)
	return a.findings, a.tally
}

func (a *auditor) check(book *Ledger, cluster *embedded.Cluster, stats producer.Stats) {
	for _, topic := range cluster.Topics() {
		for _, m := range cluster.Messages(topic) {
			if e := book.find(m.Body); e != nil && e.Topic == topic {
				a.copies[e] = append(a.copies[e], m)
			} else {
				a.findings = append(a.findings, fmt.Sprintf("%s holds %.40q, which nobody sent to it", topic, m.Body))
			}
		}
	}
	for _, e := range book.entries {
		a.require(len(e.outcomes) == 1, e, "has %d outcomes", len(e.outcomes))
	}
	if len(a.findings) > 0 {
		return
	}
	for _, e := range book.entries {
		a.checkOutcome(e)
		a.checkCopies(e)
		a.tally.count(e, len(a.copies[e]))
	}
	a.checkOrder(book.entries)
	a.checkSequences(book.entries)
	a.checkStats(book, stats)
}

func (a *auditor) require(holds bool, e *Entry, format string, args ...any) {
	if !holds {
		a.findings = append(a.findings, fmt.Sprintf(format, args...)+": "+a.describe(e))
	}
}

func (a *auditor) describe(e *Entry) string {
	s := e.String()
	for _, m := range a.copies[e] {
		s += fmt.Sprintf(" stored [%s/%d@%d]", m.Broker, m.QueueID, m.Offset)
	}
	return s
}

func (a *auditor) checkOutcome(e *Entry) {
	o, copies := e.Outcome(), a.copies[e]
	if e.acknowledged() {
		a.require(slices.ContainsFunc(copies, func(m broker.Message) bool {
			return m.Broker == o.Queue.Broker && m.QueueID == o.Queue.ID && m.Offset == o.Offset &&
				m.ID == o.ID && m.OffsetID == o.OffsetID
		}), e, "acknowledged, but not stored as its result says")
	}
	if o.Err != nil {
		var sendError *producer.SendError
		a.require(errors.As(o.Err, &sendError), e, "failed with a %T", o.Err)
		a.require(documented(o.Err), e, "failed for no documented cause")
		a.require(producer.MaybeDelivered(o.Err) || len(copies) == 0, e, "stored, though MaybeDelivered is false")
	}
	if e.Withdrawn {
		a.require(errors.Is(o.Err, context.Canceled) && len(copies) == 0, e, "withdrawn, but not cancelled and unsent")
	}
	if e.Mode == producer.ModeTransaction {
		committed := o.Err == nil && e.Tx.Decision == producer.Commit
		a.require(committed || len(copies) == 0, e, "delivered without a commit")
		a.require(!committed || !e.Tx.Confirmed || len(copies) > 0, e, "not delivered after a confirmed commit")
	}
}

func (a *auditor) checkCopies(e *Entry) {
	copies := a.copies[e]
	a.require(len(copies) <= 1+a.retries, e, "more copies than %d retries allow", a.retries)
	lasting := slices.DeleteFunc(slices.Clone(copies), func(m broker.Message) bool {
		return slices.Contains(a.removed, route.Queue{Topic: e.Topic, Broker: m.Broker, ID: m.QueueID})
	})
	for _, m := range lasting {
		a.require(e.Line == "" || sameQueue(m, lasting[0]), e, "pinned, but stored on two queues")
	}
	for _, m := range copies {
		a.require(m.ID == copies[0].ID, e, "copies with different ids")
		a.require(e.Queue == nil || m.Broker == e.Queue.Broker && m.QueueID == e.Queue.ID, e, "not on the chosen queue")
	}
	if e.Batch == nil {
		return
	}
	head := e.Batch[0]
	a.require(len(copies) == len(a.copies[head]), e, "a batch stored in part")
	for _, first := range a.copies[head] {
		a.require(slices.ContainsFunc(copies, func(m broker.Message) bool {
			return sameQueue(m, first) && m.Offset == first.Offset+int64(slices.Index(e.Batch, e))
		}), e, "a batch not at consecutive offsets")
	}
}

// checkOrder holds each pinned message to the acknowledged one before it. One that
// failed in doubt binds nobody, since its copy may land late.
func (a *auditor) checkOrder(entries []*Entry) {
	latest := make(map[string]*Entry) // by line
	for _, e := range entries {
		if e.Line == "" || len(a.copies[e]) == 0 {
			continue
		}
		if earlier := latest[e.Line]; earlier != nil {
			m, before := a.copies[e][0], a.copies[earlier][0]
			inOrder := m.Offset > before.Offset
			if !sameQueue(m, before) { // the key has moved
				inOrder = !m.StoredAt.Before(before.StoredAt)
			}
			a.require(inOrder, e, "overtook %s", a.describe(earlier))

			turn, earlierTurn := e.Outcome().callback, earlier.Outcome().callback
			if e.acknowledged() && turn > 0 && sameQueue(m, before) {
				a.require(turn > earlierTurn, e, "called back before %s", a.describe(earlier))
			}
		}
		if e.acknowledged() {
			latest[e.Line] = e
		}
	}
}

func (a *auditor) checkSequences(entries []*Entry) {
	missing := make(map[*producer.Sequence]*Entry) // the first that is not stored
	failed := make(map[*producer.Sequence]bool)
	for _, e := range entries {
		if e.Sequence == nil {
			continue
		}
		switch gap := missing[e.Sequence]; {
		case gap == nil && len(a.copies[e]) == 0:
			missing[e.Sequence] = e
		case gap != nil && len(a.copies[e]) > 0:
			a.require(false, e, "stored after the gap at %s", a.describe(gap))
		}
		broken := errors.Is(e.Outcome().Err, producer.ErrOrderBroken)
		a.require(!broken || failed[e.Sequence], e, "ErrOrderBroken in a whole sequence")
		failed[e.Sequence] = failed[e.Sequence] || !e.acknowledged()
	}
}

func (a *auditor) checkStats(book *Ledger, stats producer.Stats) {
	var succeeded int64
	for _, e := range book.entries {
		if e.Outcome().Err == nil {
			succeeded++
		}
	}
	if stats.Accepted+stats.Refused != int64(len(book.entries)) || stats.Accepted != stats.Sent+stats.Failed ||
		stats.Sent != succeeded-int64(book.untold) || stats.BufferedMessages != 0 || stats.BufferedBytes != 0 {
		a.findings = append(a.findings, fmt.Sprintf("%d were offered, %d were told of success and %d of those were reported lost, but Stats has %+v",
			len(book.entries), succeeded, book.untold, stats))
	}
}

// documented reports whether err matches a cause that the manual lists.
func documented(err error) bool {
	var answer *producer.BrokerError
	return errors.As(err, &answer) || slices.ContainsFunc([]error{
		context.DeadlineExceeded, context.Canceled, producer.ErrBufferFull, producer.ErrClosed, producer.ErrNoAnswer,
		producer.ErrNoNameServer, producer.ErrNoRoute, producer.ErrOrderBroken, producer.ErrTopicNotFound,
	}, func(cause error) bool { return errors.Is(err, cause) })
}

func sameQueue(a, b broker.Message) bool { return a.Broker == b.Broker && a.QueueID == b.QueueID }
