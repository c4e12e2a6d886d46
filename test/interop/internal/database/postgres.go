package database

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// StartPostgres starts PostgreSQL with its default settings, in a time zone other than UTC.
func StartPostgres(ctx context.Context) (*Server, error) {
	return start(ctx, "postgres", func(s *Server) error {
		postgres, err := program("postgres", "/usr/lib/postgresql/*/bin")
		if err != nil {
			return err
		}
		s.Driver, s.DSN, s.crash = "pgx", postgresDSN(s.port), syscall.SIGQUIT
		s.command = []string{postgres, "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-c", "timezone=UTC+5"}
		return s.run(ctx, filepath.Join(filepath.Dir(postgres), "initdb"),
			"--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	})
}

// StartPgBouncer starts a pooler in transaction mode before postgres. It hands out its
// connections in turn, so that state left in a session is soon missed.
func StartPgBouncer(ctx context.Context, postgres *Server) (*Server, error) {
	return start(ctx, "pgbouncer", func(s *Server) error {
		pgbouncer, err := program("pgbouncer", "/usr/sbin")
		if err != nil {
			return err
		}
		// By default pgx keeps prepared statements in the session.
		s.Driver, s.DSN = "pgx", postgresDSN(s.port)+"&default_query_exec_mode=exec"
		s.command = []string{pgbouncer, "pgbouncer.ini"}
		return os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
`, postgres.port, s.port), 0o644)
	})
}

func postgresDSN(port string) string {
	return "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"
}
