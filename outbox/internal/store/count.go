package store

import "context"

// Count describes the rows in one state.
type Count struct {
	State State
	Rows  int64
	// OldestAge is in milliseconds.
	OldestAge int64
}

// Count reads the whole table, and returns the states that have rows.
func (s *Store) Count(ctx context.Context) ([]Count, error) {
	return collect(ctx, s, func(c *Count) []any { return []any{&c.State, &c.Rows, &c.OldestAge} },
		s.sql("SELECT state, count(*), {now} - min(added_at) FROM {messages} GROUP BY state"))
}
