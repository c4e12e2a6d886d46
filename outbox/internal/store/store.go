// Package store is all of the outbox's SQL, and the format of its tables.
//
// Every method runs single statements outside any transaction, and reads a result
// to its end before it returns. So a process that is paused holds no lock, and
// nothing depends on which connection a pooler lends.
package store

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"sync/atomic"
)

// MaxIDs is the most rows or lanes that one call may name. From 1,000, MariaDB
// turns a list into a join, which may lock rows that the list does not name.
const MaxIDs = 999

// Execer runs a statement, as a [*sql.Tx] does.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Store is one outbox's tables. It is safe for concurrent use.
type Store struct {
	db      *sql.DB
	dialect *Dialect
	table   string
	names   *strings.Replacer
	// inBacklog is whether the latest listing of ready rows was cut off by its limit,
	// and backlogs is how often that has begun.
	inBacklog atomic.Bool
	backlogs  atomic.Uint32
}

// New returns the store whose tables' names start with table, an identifier.
func New(db *sql.DB, dialect *Dialect, table string) *Store {
	quoted := func(suffix string) string { return dialect.quote + table + suffix + dialect.quote }
	return &Store{db: db, dialect: dialect, table: table, names: strings.NewReplacer(
		"{messages}", quoted(""),
		"{meta}", quoted("_meta"),
		"{transactions}", quoted("_transactions"),
		"{by_state}", quoted("_by_state"),
		"{by_lane}", quoted("_by_lane"),
		"{by_age}", quoted("_by_age"),
		"{now}", dialect.now,
		"{held_lane}", dialect.heldLane,
		"{held}", dialect.held,
		"{use_id}", dialect.useID,
		"{limit}", dialect.limit,
		"{ready}", "0",
		"{behind}", "1",
		"{waiting}", "2",
		"{parked}", "3",
	)}
}

// sql turns a template, with names in braces and ? for arguments, into the dialect.
func (s *Store) sql(template string) string {
	text := s.names.Replace(template)
	if !s.dialect.numbersArguments {
		return text
	}
	var numbered strings.Builder
	for i, part := range strings.Split(text, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return numbered.String()
}

// planned is sql for a statement whose best plan depends on the table's size.
// Drivers keep statements prepared, and PostgreSQL would go on scanning the whole
// of a table that was empty at the time. So each backlog gets other texts, of a few.
func (s *Store) planned(template string) string {
	return s.sql(template) + " /* " + strconv.Itoa(int(s.backlogs.Load()%8)) + " */"
}

// among returns a condition that column is one of values, and its arguments.
func (s *Store) among(column string, values []int64) (condition string, args []any) {
	var list []byte
	for _, v := range values {
		list = append(strconv.AppendInt(list, v, 10), ',')
	}
	list = list[:len(list)-1]
	if s.dialect.hasArrays {
		return column + " = ANY (?::bigint[])", []any{"{" + string(list) + "}"}
	}
	return column + " IN (" + string(list) + ")", nil
}

// deleteFrom begins a delete of rows that are named by their primary key.
func (s *Store) deleteFrom(table string) string {
	if s.dialect.useID == "" {
		return "DELETE FROM " + table
	}
	return "DELETE " + table + " FROM " + table + " {use_id}" // Only this form takes a hint.
}

// exec runs a statement and reports whether it changed a row.
func (s *Store) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	result, err := s.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// collect runs a query and returns its rows, each scanned into the fields of a T.
func collect[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var (
		all []T
		one T
	)
	for into := fields(&one); rows.Next(); all = append(all, one) {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

func number(n *int64) []any { return []any{n} }
