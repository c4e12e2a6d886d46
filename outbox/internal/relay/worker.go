package relay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	// statementTimeout ends the wait on a connection that has gone silent.
	statementTimeout = 30 * time.Second
	// failurePause follows a statement that failed.
	failurePause = 250 * time.Millisecond
)

// worker is the health of one job that calls the database or the producer, on one goroutine.
type worker struct {
	trouble
	// steps is odd while the goroutine is inside such a call.
	steps atomic.Uint64
	// seen is steps at the previous call of hangs, which alone uses it.
	seen uint64
}

// query runs statements within a time limit, and logs when they begin or cease to fail.
func (w *worker) query(ctx context.Context, statements func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	w.steps.Add(1)
	err := statements(limited)
	w.steps.Add(1)
	w.note(ctx, err)
	return err
}

// hangs reports whether the goroutine is in the same call as when last asked.
func (w *worker) hangs() bool {
	previous := w.seen
	w.seen = w.steps.Load()
	return w.seen%2 == 1 && w.seen == previous
}

// trouble logs the beginning and the end of a run of failures.
type trouble struct {
	log     logrus.FieldLogger
	what    string
	failing bool
}

func (t *trouble) note(ctx context.Context, err error) {
	if ctx.Err() != nil || t.failing == (err != nil) {
		return
	}
	if t.failing = err != nil; t.failing {
		t.log.WithField("while", t.what).WithError(err).Warn("the database fails the relay, which keeps trying")
	} else {
		t.log.WithField("while", t.what).Info("the database serves the relay again")
	}
}
