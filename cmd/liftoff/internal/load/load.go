// Package load puts a bounded load on a producer, and measures it.
package load

import (
	"context"
	"sync"
	"time"

	"github.com/liftoff/liftoff/producer"
)

// Config describes a load. It needs a Count, a Duration or both.
type Config struct {
	Message *producer.Message
	// Mode is ModeAsync, ModeSync or ModeOneway.
	Mode producer.Mode
	// Concurrency is how many messages may be under way.
	Concurrency int
	// Count and Duration end the load, whichever comes first. Zero is no bound.
	Count    int64
	Duration time.Duration
	// Rate is how many messages start each second. Zero is as many as can.
	Rate int
}

// Totals is what a load has done so far.
type Totals struct {
	Sent, Failed int64
	Elapsed      time.Duration
	// FirstErr is the first failure.
	FirstErr error
}

// Load is one run.
type Load struct {
	config   Config
	producer *producer.Producer
	start    time.Time
	finish   context.CancelFunc

	mu        sync.Mutex // guards what follows
	totals    Totals
	latencies Histogram
}

// New returns a load whose time starts now.
func New(p *producer.Producer, config Config) *Load {
	return &Load{config: config, producer: p, start: time.Now()}
}

// Totals may be called from any goroutine.
func (l *Load) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := l.totals
	totals.Elapsed = time.Since(l.start)
	return totals
}

// Run sends until a bound is reached, ctx ends or a message fails in a way that
// will not pass. It waits for the messages under way, and returns the latencies of
// those that succeeded.
func (l *Load) Run(ctx context.Context) *Histogram {
	sending := context.WithoutCancel(ctx)
	ctx, l.finish = context.WithCancel(ctx)
	defer l.finish()
	if l.config.Duration > 0 {
		defer time.AfterFunc(l.config.Duration, l.finish).Stop()
	}
	schedule := &schedule{start: l.start, count: l.config.Count, rate: l.config.Rate}
	if l.config.Mode == producer.ModeAsync {
		l.sendAsync(ctx, sending, schedule)
	} else {
		l.sendBlocking(ctx, sending, schedule)
	}
	return &l.latencies
}

func (l *Load) sendAsync(ctx, sending context.Context, schedule *schedule) {
	var underWay sync.WaitGroup
	defer underWay.Wait()
	slots := make(chan struct{}, l.config.Concurrency)
	for {
		slots <- struct{}{}
		began, ok := schedule.next(ctx)
		if !ok {
			return
		}
		underWay.Add(1)
		done := func(_ producer.Result, err error) {
			l.record(began, err)
			<-slots
			underWay.Done()
		}
		if err := l.producer.SendAsync(sending, l.config.Message, done); err != nil {
			done(producer.Result{}, err)
		}
	}
}

func (l *Load) sendBlocking(ctx, sending context.Context, schedule *schedule) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for range l.config.Concurrency {
		senders.Go(func() {
			for began, ok := schedule.next(ctx); ok; began, ok = schedule.next(ctx) {
				l.record(began, l.sendOne(sending))
			}
		})
	}
}

func (l *Load) sendOne(ctx context.Context) error {
	if l.config.Mode == producer.ModeOneway {
		return l.producer.SendOneway(ctx, l.config.Message)
	}
	_, err := l.producer.Send(ctx, l.config.Message)
	return err
}

func (l *Load) record(began time.Time, err error) {
	latency := time.Since(began)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.totals.Sent++
		l.latencies.Add(latency)
		return
	}
	if l.totals.Failed++; l.totals.FirstErr == nil {
		l.totals.FirstErr = err
	}
	if !producer.Retryable(err) {
		l.finish()
	}
}
