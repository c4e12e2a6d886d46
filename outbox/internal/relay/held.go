package relay

import (
	"context"
	"slices"
	"time"

	"github.com/liftoff/liftoff/outbox/internal/store"
)

const (
	// While every retry fails, dueRowsPerPoll in each duePoll is all that an outage
	// costs the database. One that succeeds ends the pause.
	duePoll        = time.Second
	dueRowsPerPoll = 2048

	behindPoll = 2 * time.Second
	// searchRest is how many times its own duration a search for lanes that can resume
	// is followed by none. A parked key may keep any number of rows to search through.
	searchRest = 10
)

// dueRows is the source of Waiting rows whose back-off has ended.
type dueRows struct{ store *store.Store }

func (s dueRows) list(ctx context.Context, inWindow int) ([]store.Entry, error) {
	return s.store.ListDue(ctx, dueRowsPerPoll+inWindow)
}

func (dueRows) pause(int) time.Duration { return duePoll }

// behindRows is the source of Behind rows that no longer have a failed row before
// them. It finds them from the table alone, so no crash can leave one forgotten.
type behindRows struct {
	store *store.Store
	// lanes, in order, are those being resumed. The search goes on after the lane
	// searched, or from the start if that is NoLane, and not before searchAt.
	lanes    []int64
	searched int64
	searchAt time.Time
}

func (s *behindRows) list(ctx context.Context, inWindow int) ([]store.Entry, error) {
	if len(s.lanes) == 0 {
		if err := s.search(ctx); err != nil || len(s.lanes) == 0 {
			return nil, err
		}
	}
	n := pageRows + inWindow
	entries, err := s.store.ListHeld(ctx, n, s.lanes)
	if err != nil {
		return nil, err
	}
	var (
		free    []store.Entry
		going   []int64
		stopped int64 = store.NoLane
	)
	for _, e := range entries {
		if e.State != store.Behind {
			stopped = e.Lane
		}
		if e.Lane != stopped {
			free, going = append(free, e), append(going, e.Lane)
		}
	}
	if len(entries) == n { // the lanes that the listing did not reach
		going = append(going, s.lanes[slices.Index(s.lanes, entries[n-1].Lane)+1:]...)
	}
	s.lanes = slices.Compact(going)
	return free, nil
}

func (s *behindRows) search(ctx context.Context) (err error) {
	start := time.Now()
	if start.Before(s.searchAt) {
		return nil
	}
	if s.lanes, err = s.store.ListResumable(ctx, s.searched); err != nil {
		return err
	}
	if len(s.lanes) == store.MaxIDs {
		s.searched = s.lanes[store.MaxIDs-1]
	} else {
		s.searched, s.searchAt = store.NoLane, time.Now().Add(searchRest*time.Since(start))
	}
	return nil
}

func (s *behindRows) pause(found int) time.Duration {
	switch {
	case found > 0:
		return 0
	case len(s.lanes) > 0 || s.searched != store.NoLane:
		return 10 * quickPoll // for what is in flight
	default:
		return behindPoll
	}
}
