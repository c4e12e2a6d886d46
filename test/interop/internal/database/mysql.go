package database

import (
	"context"
	"os"
	"path/filepath"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
)

// StartMariaDB starts MariaDB with its default settings, in a time zone other than UTC.
func StartMariaDB(ctx context.Context) (*Server, error) {
	return start(ctx, "mariadb", func(s *Server) error {
		mariadbd, err := program("mariadbd", "/usr/sbin")
		if err != nil {
			return err
		}
		if err := s.serveMySQL(mariadbd); err != nil {
			return err
		}
		return s.run(ctx, "mariadb-install-db", "--no-defaults", s.dataOption(), "--auth-root-authentication-method=normal", "--skip-test-db")
	})
}

// StartMySQL is [StartMariaDB] for Oracle's server, which is the program at mysqld.
func StartMySQL(ctx context.Context, mysqld string) (*Server, error) {
	return start(ctx, "mysql", func(s *Server) error {
		if err := s.serveMySQL(mysqld, "--mysqlx=OFF"); err != nil {
			return err
		}
		return s.run(ctx, mysqld, "--no-defaults", s.dataOption(), "--initialize-insecure")
	})
}

func (s *Server) dataOption() string { return "--datadir=" + filepath.Join(s.dir, "data") }

func (s *Server) serveMySQL(server string, options ...string) error {
	script := filepath.Join(s.dir, "init.sql")
	s.Driver, s.DSN = "mysql", "root@tcp(127.0.0.1:"+s.port+")/shop"
	s.command = append([]string{
		server, "--no-defaults", s.dataOption(), "--bind-address=127.0.0.1", "--port=" + s.port,
		"--socket=server.sock", "--default-time-zone=-05:00", "--init-file=" + script,
	}, options...)
	return os.WriteFile(script, []byte("CREATE DATABASE IF NOT EXISTS shop;\n"), 0o644)
}
