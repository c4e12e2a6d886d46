// Package simulation_test sends in every mode through overlapping faults and
// changes of route, in virtual time. It audits the ledger as the chaos suite does,
// and also holds each message to the promises about time: liveness, isolation and
// the budget.
//
// A seed fixes the options, the faults and what each sender does. It cannot fix
// how goroutines interleave, so a failure prints its history, and may take
// several runs to come back:
//
//	go test ./test/simulation -simulation.seed=17 -simulation.seeds=1 -count=20
//	go test ./test/simulation -simulation.seeds=10000 -timeout=1h -v
//	go test ./test/simulation -simulation.for=1m
//
// As many seeds run at once as -cpu says.
package simulation_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/liftoff/liftoff/test/internal/ledger"
	"github.com/liftoff/liftoff/test/internal/workload"
)

var (
	firstSeed = flag.Uint64("simulation.seed", 1, "the first seed")
	seeds     = flag.Uint64("simulation.seeds", 100, "how many seeds to run, each of about a minute of virtual time")
	runFor    = flag.Duration("simulation.for", 0, "run seeds for this long in real time, in place of -simulation.seeds")
	failures  = flag.Int64("simulation.failures", 3, "stop after this many seeds have failed")
)

// shownFindings is how many broken promises a failed seed prints.
const shownFindings = 5

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // A seed makes much garbage, and keeps little.
	var (
		start         = time.Now()
		taken, failed atomic.Int64
		workers       sync.WaitGroup
		total         totals
	)
	next := func() (seed uint64, ok bool) {
		n := uint64(taken.Add(1) - 1)
		if ok = n < *seeds; *runFor > 0 {
			ok = time.Since(start) < *runFor
		}
		return *firstSeed + n, ok && failed.Load() < *failures
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, ok := next(); ok; seed, ok = next() {
				if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { play(t, seed, &total) })
				}) {
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %.1f hours of virtual time; %v", total.seeds, total.virtual.Hours(), total.tally)
}

func play(t *testing.T, seed uint64, total *totals) {
	w := newWorld(t, drawPlan(workload.NewDice(seed, 0)))

	sending, stopSending := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	for i := range w.plan.senders {
		senders.Go(func() { w.app.Send(sending, i, workload.NewDice(seed, 2+i)) })
	}
	faults := w.sabotage(workload.NewDice(seed, 1))
	time.Sleep(time.Until(faults.settled()))
	stopSending()
	senders.Wait()

	findings := w.checkShares(faults)
	w.close()
	broken, tally := w.app.Ledger.Audit(w.cluster, w.app.Producer.Stats(), w.plan.retries)
	if len(broken) == 0 {
		broken = w.checkTimes(faults)
	}
	total.add(time.Since(w.history.start), tally)

	if findings = append(broken, findings...); len(findings) > 0 {
		t.Errorf("seed %d: %d broken promises with %+v\n%s\n\n%s", seed, len(findings), w.plan,
			strings.Join(findings[:min(len(findings), shownFindings)], "\n"), w.history)
	}
}

// totals shows how hard a run was.
type totals struct {
	mu      sync.Mutex
	seeds   int
	virtual time.Duration
	tally   ledger.Tally
}

func (t *totals) add(virtual time.Duration, tally ledger.Tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seeds++
	t.virtual += virtual
	t.tally.Add(tally)
}
