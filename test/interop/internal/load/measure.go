package load

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Measurement is what one turn achieved and cost.
type Measurement struct {
	// Sent counts the messages that were acknowledged, or for oneway ones accepted.
	Sent       int64  `json:"sent"`
	Failed     int64  `json:"failed"`
	FirstError string `json:"firstError"`

	Elapsed     time.Duration `json:"elapsed"`     // up to the last answer
	CPU         time.Duration `json:"cpu"`         // of the whole process, user and system
	Allocations uint64        `json:"allocations"` // of heap objects; Java does not count them
	P50         time.Duration `json:"p50"`
	P99         time.Duration `json:"p99"`
}

// A Turn is a measurement in progress. Its methods are safe for concurrent use.
type Turn struct {
	over atomic.Bool

	mu         sync.Mutex // guards what follows
	attempted  int64
	failed     int64
	firstError string
	latencies  []time.Duration
}

// Over reports whether the time is up, after which nothing more may be sent.
func (t *Turn) Over() bool { return t.over.Load() }

// Attempted adds n messages, which count as sent unless they fail.
func (t *Turn) Attempted(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempted += int64(n)
}

// Failed records that n of the attempted messages met err.
func (t *Turn) Failed(n int, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed += int64(n); t.firstError == "" {
		t.firstError = err.Error()
	}
}

// Answered records the latency of a message that was sent, or due, at start.
func (t *Turn) Answered(start time.Time) {
	latency := time.Since(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latencies = append(t.latencies, latency)
}

// Measure runs a turn that is over after d. run must return only when all that it has sent is
// answered.
func Measure(d time.Duration, run func(*Turn)) Measurement {
	t := &Turn{latencies: make([]time.Duration, 0, 1<<16)}
	allocations, cpu, start := allocationsSoFar(), cpuSoFar(), time.Now()
	defer time.AfterFunc(d, func() { t.over.Store(true) }).Stop()
	run(t)
	m := Measurement{
		Elapsed: time.Since(start), CPU: cpuSoFar() - cpu, Allocations: allocationsSoFar() - allocations,
		Sent: t.attempted - t.failed, Failed: t.failed, FirstError: t.firstError,
	}
	if n := len(t.latencies); n > 0 {
		slices.Sort(t.latencies)
		m.P50, m.P99 = t.latencies[n/2], t.latencies[n*99/100]
	}
	return m
}

func allocationsSoFar() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func cpuSoFar() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// SleepUntil is precise to some tens of microseconds, where time.Sleep in an idle process can be
// a millisecond late.
func SleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		timeout := unix.NsecToTimeval(int64(left))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // A signal only ends it early.
	}
}
