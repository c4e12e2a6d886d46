package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// auditor compares a ledger with the brokers, once nothing can change either.
type auditor struct {
	plan     plan
	copies   map[*entry][]broker.Message // in the order stored
	findings []string
	tally    tally
}

func audit(book *ledger, cluster *embedded.Cluster, stats producer.Stats, plan plan) *auditor {
	book.mu.Lock()
	defer book.mu.Unlock()
	a := &auditor{plan: plan, copies: make(map[*entry][]broker.Message)}
	for _, topic := range topics {
		for _, m := range cluster.Messages(topic) {
			if e := book.find(m.Body); e != nil && e.topic == topic {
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
		return a
	}
	for _, e := range book.entries {
		a.checkOutcome(e)
		a.checkCopies(e)
		a.tally.count(e, len(a.copies[e]))
	}
	a.checkOrder(book.entries)
	a.checkSequences(book.entries)
	a.checkStats(book, stats)
	return a
}

func (a *auditor) require(holds bool, e *entry, format string, args ...any) {
	if !holds {
		a.findings = append(a.findings, fmt.Sprintf(format, args...)+": "+a.describe(e))
	}
}

func (a *auditor) describe(e *entry) string {
	s := e.String()
	for _, m := range a.copies[e] {
		s += fmt.Sprintf(" stored [%s/%d@%d]", m.Broker, m.QueueID, m.Offset)
	}
	return s
}

func (a *auditor) checkOutcome(e *entry) {
	o, copies := e.outcomes[0], a.copies[e]
	if e.acknowledged() {
		a.require(slices.ContainsFunc(copies, func(m broker.Message) bool {
			return m.Broker == o.Queue.Broker && m.QueueID == o.Queue.ID && m.Offset == o.Offset &&
				m.ID == o.ID && m.OffsetID == o.OffsetID
		}), e, "acknowledged, but not stored as its result says")
	}
	if o.err != nil {
		var sendError *producer.SendError
		a.require(errors.As(o.err, &sendError), e, "failed with a %T", o.err)
		a.require(producer.MaybeDelivered(o.err) || len(copies) == 0, e, "stored, though MaybeDelivered is false")
	}
	if e.withdrawn {
		a.require(errors.Is(o.err, context.Canceled) && len(copies) == 0, e, "withdrawn, but not cancelled and unsent")
	}
	if e.mode == producer.ModeTransaction {
		committed := o.err == nil && e.tx.Decision == producer.Commit
		a.require(committed || len(copies) == 0, e, "delivered without a commit")
		a.require(!committed || !e.tx.Confirmed || len(copies) > 0, e, "not delivered after a confirmed commit")
	}
}

func (a *auditor) checkCopies(e *entry) {
	copies := a.copies[e]
	a.require(len(copies) <= 1+a.plan.retries, e, "more copies than %d retries allow", a.plan.retries)
	for _, m := range copies {
		a.require(m.ID == copies[0].ID, e, "copies with different ids")
		a.require(e.line == "" || sameQueue(m, copies[0]), e, "pinned, but stored on two queues")
		a.require(e.queue == nil || m.Broker == e.queue.Broker && m.QueueID == e.queue.ID, e, "not on the chosen queue")
	}
	if e.batch == nil {
		return
	}
	head := e.batch[0]
	a.require(len(copies) == len(a.copies[head]), e, "a batch stored in part")
	for _, first := range a.copies[head] {
		a.require(slices.ContainsFunc(copies, func(m broker.Message) bool {
			return sameQueue(m, first) && m.Offset == first.Offset+int64(slices.Index(e.batch, e))
		}), e, "a batch not at consecutive offsets")
	}
}

// checkOrder holds each pinned message to the acknowledged one before it. One that
// failed in doubt binds nobody, since its copy may land late.
func (a *auditor) checkOrder(entries []*entry) {
	latest := make(map[string]*entry) // by line
	for _, e := range entries {
		if e.line == "" || len(a.copies[e]) == 0 {
			continue
		}
		if earlier := latest[e.line]; earlier != nil {
			m, before := a.copies[e][0], a.copies[earlier][0]
			inOrder := m.Offset > before.Offset
			if !sameQueue(m, before) { // the key has moved
				inOrder = !m.StoredAt.Before(before.StoredAt)
			}
			a.require(inOrder, e, "overtook %s", a.describe(earlier))

			turn, earlierTurn := e.outcomes[0].callback, earlier.outcomes[0].callback
			if e.acknowledged() && turn > 0 && sameQueue(m, before) {
				a.require(turn > earlierTurn, e, "called back before %s", a.describe(earlier))
			}
		}
		if e.acknowledged() {
			latest[e.line] = e
		}
	}
}

func (a *auditor) checkSequences(entries []*entry) {
	missing := make(map[*producer.Sequence]*entry) // the first that is not stored
	failed := make(map[*producer.Sequence]bool)
	for _, e := range entries {
		if e.sequence == nil {
			continue
		}
		switch gap := missing[e.sequence]; {
		case gap == nil && len(a.copies[e]) == 0:
			missing[e.sequence] = e
		case gap != nil && len(a.copies[e]) > 0:
			a.require(false, e, "stored after the gap at %s", a.describe(gap))
		}
		broken := errors.Is(e.outcomes[0].err, producer.ErrOrderBroken)
		a.require(!broken || failed[e.sequence], e, "ErrOrderBroken in a whole sequence")
		failed[e.sequence] = failed[e.sequence] || !e.acknowledged()
	}
}

func (a *auditor) checkStats(book *ledger, stats producer.Stats) {
	var succeeded int64
	for _, e := range book.entries {
		if e.outcomes[0].err == nil {
			succeeded++
		}
	}
	if stats.Accepted+stats.Refused != int64(len(book.entries)) || stats.Accepted != stats.Sent+stats.Failed ||
		stats.Sent != succeeded-int64(book.untold) || stats.BufferedMessages != 0 || stats.BufferedBytes != 0 {
		a.findings = append(a.findings, fmt.Sprintf("%d were offered, %d were told of success and %d of those were reported lost, but Stats has %+v",
			len(book.entries), succeeded, book.untold, stats))
	}
}

func sameQueue(a, b broker.Message) bool { return a.Broker == b.Broker && a.QueueID == b.QueueID }

// tally shows how hard a run was.
type tally struct {
	offered, acknowledged, retried, duplicated, inDoubt, inDoubtAndStored, notDelivered int
}

func (t *tally) count(e *entry, copies int) {
	o := e.outcomes[0]
	t.offered++
	if o.Attempts > 1 {
		t.retried++
	}
	if copies > 1 {
		t.duplicated++
	}
	switch {
	case e.acknowledged():
		t.acknowledged++
	case o.err == nil:
	case producer.MaybeDelivered(o.err):
		t.inDoubt++
		t.inDoubtAndStored += min(copies, 1)
	default:
		t.notDelivered++
	}
}

func (t *tally) add(more tally) {
	t.offered += more.offered
	t.acknowledged += more.acknowledged
	t.retried += more.retried
	t.duplicated += more.duplicated
	t.inDoubt += more.inDoubt
	t.inDoubtAndStored += more.inDoubtAndStored
	t.notDelivered += more.notDelivered
}

func (t tally) String() string {
	return fmt.Sprintf("%d messages: %d acknowledged, %d not delivered, %d in doubt (%d of them stored); %d retried, %d duplicated",
		t.offered, t.acknowledged, t.notDelivered, t.inDoubt, t.inDoubtAndStored, t.retried, t.duplicated)
}
