package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/internal/ledger"
)

const (
	// comeback is how soon after the end of a fault everything works again.
	comeback = 5 * time.Second
	// failover bounds a message that can leave, however others fare.
	failover = 1300 * ms
	// resend bounds a message whose own answer was lost.
	resend = 7 * time.Second
	// routeRefresh is how long a change of route may go unnoticed if it fails no send.
	routeRefresh = 30 * time.Second
	// grain is how late a budget may be found to have ended.
	grain = 50 * ms
)

// journey is one message, with the faults that it could meet.
type journey struct {
	*ledger.Entry
	outcome ledger.Outcome
	plan    plan
	took    time.Duration
	brokers []string // those that it might go to
	faults  storm    // those that trouble any of them
}

// checkTimes holds each message of an audited ledger to the promises about time.
func (w *world) checkTimes(faults storm) (findings []string) {
	for _, e := range w.app.Ledger.Entries() {
		j := journey{Entry: e, outcome: e.Outcome(), plan: w.plan, brokers: w.brokersFor(e, faults)}
		j.took, j.faults = j.outcome.At.Sub(e.OfferedAt), faults.troubling(j.brokers...)
		for _, broken := range []string{j.isolation(), j.failover(), j.liveness(), j.budget()} {
			if broken != "" {
				findings = append(findings, fmt.Sprintf("%s: offered at %s for %v, %v", broken, w.history.clock(e.OfferedAt), j.brokers, e))
				break
			}
		}
	}
	return findings
}

func (w *world) brokersFor(e *ledger.Entry, faults storm) (brokers []string) {
	queues := w.queues[e.Topic]
	for _, q := range queues {
		brokers = append(brokers, q.Broker)
	}
	brokers = slices.Compact(brokers)
	before := faults.troubling(brokers...).where(func(f fault) bool { return !f.from.After(e.Outcome().At) })
	switch {
	case e.Queue != nil:
		return []string{e.Queue.Broker}
	case e.Key != "" && !before.remapped():
		return []string{queues[route.JavaHash.Index(e.Key, len(queues))].Broker}
	default:
		return brokers
	}
}

// prompt bounds a message that nothing troubles: a look-up, a dial and its own
// requests take round trips too.
func (j journey) prompt() time.Duration { return failover + 10*j.plan.latency }

// failed reports a failure that the application did not bring about itself.
func (j journey) failed() bool {
	err := j.outcome.Err
	hurried := (j.Hurried || j.Timeout > 0) && errors.Is(err, context.DeadlineExceeded)
	return err != nil && !hurried && !errors.Is(err, context.Canceled) && !errors.Is(err, producer.ErrOrderBroken)
}

func (j journey) blocks() bool { return j.Mode != producer.ModeAsync && j.Mode != producer.ModeFuture }

// isolation is broken if a message whose brokers are well waits or fails.
func (j journey) isolation() string {
	if len(j.faults.during(j.OfferedAt, j.prompt())) == 0 && (j.failed() || j.took > j.prompt()) {
		return "isolation: its brokers were well"
	}
	return ""
}

// failover is broken if one broker among several fails a message that is free to
// move, or keeps it for long.
func (j journey) failover() string {
	limit := resend + j.prompt()
	met := j.faults.during(j.OfferedAt, limit)
	free := j.Key == "" && j.Queue == nil && len(j.brokers) > 1
	oneBroker := !slices.ContainsFunc(met, func(f fault) bool { return f.broker == "" || f.broker != met[0].broker })
	if free && oneBroker && j.plan.retries > 0 && !met.final() && (j.failed() || j.took > limit) {
		return "failover: another broker was well"
	}
	return ""
}

// liveness is broken if a message still waits once its brokers are well again.
func (j journey) liveness() string {
	for _, f := range j.faults {
		well := f.over()
		if well.After(j.OfferedAt) && len(j.faults.during(well, j.prompt())) == 0 && j.outcome.At.After(well.Add(j.prompt())) {
			return fmt.Sprintf("liveness: it waited %v past the last fault", j.outcome.At.Sub(f.to))
		}
	}
	return ""
}

// budget is broken if a message outlives its budget, or is given up within it
// after faults that should have cost only time.
func (j journey) budget() string {
	budget, err := j.Timeout, j.outcome.Err
	switch {
	case budget == 0 && j.blocks():
		budget = blockingBudget
	case budget == 0, j.Mode == producer.ModeAsync && j.Line != "": // whose callback waits its turn
		budget = j.plan.asyncBudget
	}
	limit := budget + grain
	if !j.blocks() || j.Mode == producer.ModeTransaction {
		limit += blockingBudget // for room in the buffer, or for the decision
	}

	met := j.faults.during(j.OfferedAt, j.took)
	switch {
	case j.took > limit:
		return "budget: it ended late"
	case !j.failed(), met.final(), met.cost() > j.plan.retries, errors.Is(err, producer.ErrBufferFull):
		return ""
	case errors.Is(err, producer.ErrNoRoute) && (j.Queue != nil || j.faults.remapped()):
		return ""
	case j.took < budget:
		return "budget: it was given up with time and retries left"
	}
	return ""
}

// checkShares sends to a cluster that has settled, until every queue has had a
// message. One that took a large batch may rightly sit out some turns.
func (w *world) checkShares(faults storm) (findings []string) {
	const maxTurns = 64
	if faults.remapped() {
		time.Sleep(routeRefresh)
	}
	topic, book, p := w.plan.topics()[0], w.app.Ledger, w.app.Producer
	send := func() route.Queue {
		e := book.Open(&ledger.Entry{Mode: producer.ModeSync, Topic: topic.name})
		result, err := p.Send(w.t.Context(), e.Message())
		book.Returned(e, result, err)
		return result.Queue
	}
	send() // The route of an idle topic is brought up to date by its use.
	time.Sleep(10 * w.plan.latency)
	queues, err := p.Queues(w.t.Context(), topic.name)
	w.check(err)
	for _, name := range topic.brokers {
		if !slices.ContainsFunc(queues, func(q route.Queue) bool { return q.Broker == name }) {
			findings = append(findings, fmt.Sprintf("liveness: at %s the producer's route still lacks %s", w.history.clock(time.Now()), name))
		}
	}

	unused, start := slices.Clone(queues), time.Now()
	for n := 0; len(unused) > 0 && n < maxTurns*len(queues); n++ {
		used := send()
		unused = slices.DeleteFunc(unused, func(q route.Queue) bool { return q == used })
	}
	if len(unused) > 0 {
		findings = append(findings, fmt.Sprintf("liveness: from %s these queues got no share: %v", w.history.clock(start), unused))
	}
	return findings
}
