package relay

import (
	"context"
	"time"
)

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for d or for wake, which may be nil, and reports whether ctx goes on.
func sleep(ctx context.Context, d time.Duration, wake signal) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await waits for s, and reports whether ctx goes on.
func (s signal) await(ctx context.Context) bool {
	select {
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
