package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// version is the format of the tables. A later one must go on taking the inserts of
// this one, which check no version and continue during a rolling upgrade.
const version = 1

// The reasons why tables cannot be used.
var (
	ErrNotMigrated = errors.New("the tables do not exist; run Migrate, or the SQL of Schema")
	ErrNewerSchema = errors.New("the tables have a newer format")
)

// Schema returns the statements that create the tables, with a blank line between
// them. Each can be repeated, and the last one records the version.
func (s *Store) Schema() string { return s.sql(s.dialect.schema) }

// Migrate creates what is missing. Processes that create the same table at once may
// fail each other, in a way that differs by database, so any failure is tried again.
func (s *Store) Migrate(ctx context.Context) error {
	const firstPause, lastPause = 10 * time.Millisecond, 2 * time.Second
	for pause := firstPause; ; pause *= 2 {
		err := s.CheckVersion(ctx)
		if errors.Is(err, ErrNotMigrated) { // even a needless CREATE INDEX would block writers
			err = s.create(ctx)
		}
		if err == nil || errors.Is(err, ErrNewerSchema) || pause > lastPause {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

func (s *Store) create(ctx context.Context) error {
	for statement := range strings.SplitSeq(strings.TrimRight(s.Schema(), ";\r\n"), ";") {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// CheckVersion returns nil if the tables exist in the format that this code knows.
func (s *Store) CheckVersion(ctx context.Context) error {
	var tables, found int
	if err := s.db.QueryRowContext(ctx, s.sql(s.dialect.tableExists), s.table+"_meta").Scan(&tables); err != nil {
		return err
	}
	err := sql.ErrNoRows
	if tables > 0 {
		err = s.db.QueryRowContext(ctx, s.sql("SELECT version FROM {meta} WHERE id = 1")).Scan(&found)
	}
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("%s: %w", s.table, ErrNotMigrated)
	case err != nil:
		return err
	default:
		return s.refuseNewer(found)
	}
}

func (s *Store) refuseNewer(found int) error {
	if found > version {
		return fmt.Errorf("%s: %w: it is version %d, and this liftoff knows up to %d", s.table, ErrNewerSchema, found, version)
	}
	return nil
}
