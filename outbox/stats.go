package outbox

import (
	"context"
	"time"

	"github.com/liftoff/liftoff/outbox/internal/store"
)

// Stats is a snapshot of an outbox's table, and so the same in every process.
type Stats struct {
	_ [0]func() // not comparable, so that it can grow

	// Backlog is how many committed messages are still to be sent. It counts those
	// that a parked message holds up, but not the parked ones.
	Backlog int64
	// OldestAge is how long ago the oldest of the backlog was added, or zero.
	OldestAge time.Duration
	// Parked is how many messages are parked.
	Parked int64
}

// Stats counts the table's rows, which takes time in proportion to their number.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	var stats Stats
	if err := o.store.CheckVersion(ctx); err != nil {
		return stats, failed("stats", err)
	}
	counts, err := o.store.Count(ctx)
	for _, c := range counts {
		if c.State == store.Parked {
			stats.Parked = c.Rows
		} else {
			stats.Backlog += c.Rows
			stats.OldestAge = max(stats.OldestAge, time.Duration(c.OldestAge)*time.Millisecond)
		}
	}
	return stats, failed("stats", err)
}
