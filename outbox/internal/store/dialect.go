package store

import _ "embed" // for the schemas

// Dialect is what differs between databases. Its texts are templates.
type Dialect struct {
	schema           string
	quote            string
	numbersArguments bool
	hasArrays        bool

	// now is the database's clock in Unix milliseconds, whatever its time zone.
	now string
	// tableExists counts the tables whose name is the argument.
	tableExists string
	// ignoreDuplicate ends an insert into the table of transactions.
	ignoreDuplicate string

	// The rest keeps each query on its index. The statistics of a table that swings
	// between no rows and millions are always wrong.

	// held selects the rows in the index by lane, whose first column is heldLane.
	held, heldLane string
	// firstHeld finds a row h in that index that has the lane of a row r.
	firstHeld string
	// useID follows a table's name where rows are named by their primary key. InnoDB
	// locks what it scans, so a scan would wait for every open transaction that has
	// added a row.
	useID string
	// limit ends a query after as many rows as its argument says.
	limit string
}

var (
	//go:embed postgres.sql
	postgresSchema string
	//go:embed mysql.sql
	mysqlSchema string
	//go:embed sqlite.sql
	sqliteSchema string
)

// Postgres returns the dialect of PostgreSQL.
func Postgres() *Dialect {
	return &Dialect{
		schema:           postgresSchema,
		quote:            `"`,
		numbersArguments: true,
		hasArrays:        true,
		now:              "(extract(epoch FROM statement_timestamp()) * 1000)::bigint",
		tableExists:      "SELECT count(to_regclass(?::text))",
		ignoreDuplicate:  "ON CONFLICT DO NOTHING",
		held:             "state <> 0",
		heldLane:         "lane",
		firstHeld:        "h.state <> 0 AND h.lane BETWEEN r.lane AND r.lane ORDER BY h.lane, h.id",
		limit:            "LIMIT (SELECT ?::bigint)", // which hides the number, and so favours the plan that needs no sort
	}
}

// MySQL returns the dialect of MySQL and MariaDB.
func MySQL() *Dialect {
	return &Dialect{
		schema:          mysqlSchema,
		quote:           "`",
		now:             "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)",
		tableExists:     "SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
		ignoreDuplicate: "ON DUPLICATE KEY UPDATE committed = committed",
		held:            "held_lane IS NOT NULL",
		heldLane:        "held_lane",
		firstHeld:       "h.held_lane = r.lane",
		useID:           "FORCE INDEX (PRIMARY)",
		limit:           "LIMIT ?",
	}
}

// SQLite returns the dialect of SQLite.
func SQLite() *Dialect {
	return &Dialect{
		schema:          sqliteSchema,
		quote:           `"`,
		now:             "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
		tableExists:     "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = ?",
		ignoreDuplicate: "ON CONFLICT DO NOTHING",
		held:            "state <> 0",
		heldLane:        "lane",
		firstHeld:       "h.state <> 0 AND h.lane = r.lane",
		limit:           "LIMIT ?",
	}
}
