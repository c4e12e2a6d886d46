package relay

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/liftoff/liftoff/outbox/internal/store"
)

const (
	// pageRows is how many new rows a listing asks for. Each starts at the head of the
	// index, among deleted rows, so it pays to make few.
	pageRows = 8192
	// maxBlocked is how many Ready rows of held lanes are listed again and again
	// before they are marked as Behind. A short fault so costs no writes.
	maxBlocked = 256
)

// freshRows is the source of Ready rows whose lane has nothing held.
type freshRows struct {
	Config
	// more is whether the latest listing stopped short of the last Ready row.
	more bool
}

func (s *freshRows) list(ctx context.Context, inWindow int) ([]store.Entry, error) {
	free, blocked, err := s.listWithout(ctx, pageRows+inWindow, nil)
	if err != nil || len(blocked) <= maxBlocked {
		return free, err
	}
	// Each statement marks the earliest rows left, so no lane ever has a Ready row
	// before one that is Behind.
	for ids := range slices.Chunk(idsOf(blocked[:min(len(blocked), pageRows)]), store.MaxIDs) {
		if err := s.Store.MarkBehind(ctx, ids); err != nil {
			return nil, err
		}
	}
	if s.more && len(blocked) > len(free) {
		// Reading past a held lane is many times faster than marking it, so other lanes
		// need not wait until that is done.
		lanes := slices.Collect(maps.Keys(lastOfLanes(blocked)))
		if len(lanes) <= store.MaxIDs {
			free, _, err = s.listWithout(ctx, pageRows+inWindow, lanes)
			s.more = true
		}
	}
	return free, err
}

// listWithout lists Ready rows, and parts them by whether their lane has a held row.
// It asks that afterwards, which is safe because a held row stays held until it is sent.
func (s *freshRows) listWithout(ctx context.Context, n int, lanes []int64) (free, blocked []store.Entry, err error) {
	entries, err := s.Store.ListReady(ctx, n, lanes)
	s.more = len(entries) == n
	if !slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Lane != store.NoLane }) {
		return entries, nil, err
	}
	if anyHeld, err := s.Store.AnyHeld(ctx); err != nil || !anyHeld {
		return entries, nil, err
	}
	held := map[int64]bool{store.NoLane: false}
	for ids := range slices.Chunk(slices.Sorted(maps.Values(lastOfLanes(entries))), store.MaxIDs) {
		states, err := s.Store.LaneStates(ctx, ids)
		if err != nil {
			return nil, nil, err
		}
		for _, l := range states {
			held[l.Lane] = l.Held
		}
	}
	for _, e := range entries {
		switch isHeld, known := held[e.Lane]; {
		case isHeld:
			blocked = append(blocked, e)
		case known: // otherwise its last row has just been sent
			free = append(free, e)
		}
	}
	return free, blocked, nil
}

// lastOfLanes returns the id of the last entry of each lane.
func lastOfLanes(entries []store.Entry) map[int64]int64 {
	last := make(map[int64]int64)
	for _, e := range entries {
		last[e.Lane] = e.ID
	}
	delete(last, store.NoLane)
	return last
}

func (s *freshRows) pause(found int) time.Duration {
	switch {
	case s.more && found > 0:
		return 0
	case s.more || found > 0 || s.Arrivals.pending():
		return min(quickPoll, s.PollInterval)
	default:
		return s.PollInterval
	}
}
