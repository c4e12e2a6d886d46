// Package database runs real database servers for a test, each on a free loopback port
// and in a temporary folder. They refuse to run as root, so for root they run as nobody.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/child"
)

// A Server is a running database or pooler. Only one goroutine at a time may restart
// or close it.
type Server struct {
	// Driver and DSN are what [sql.Open] takes.
	Driver, DSN string

	dir     string
	port    string
	owner   *syscall.Credential // nil for this process's user
	command []string
	// crash ends the server and its children with no checkpoint.
	crash   os.Signal
	process *child.Process
}

// start makes a server's folder and port, lets setUp fill in the rest, and runs it.
func start(ctx context.Context, name string, setUp func(*Server) error) (*Server, error) {
	dir, err := os.MkdirTemp("", name+"-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, crash: syscall.SIGKILL}
	if err = errors.Join(s.pickOwner(), s.pickPort()); err == nil {
		err = setUp(s)
	}
	if err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", name, err), s.Close())
	}
	return s, nil
}

func (s *Server) pickOwner() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	s.owner = new(syscall.Credential)
	if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &s.owner.Uid, &s.owner.Gid); err != nil {
		return err
	}
	return os.Chown(s.dir, int(s.owner.Uid), int(s.owner.Gid))
}

// pickPort stays below the ports of RocketMQ's servers and of outgoing connections, so
// that none takes it during a restart.
func (s *Server) pickPort() (err error) {
	for range 100 {
		var listener net.Listener
		s.port = strconv.Itoa(12000 + rand.IntN(8000))
		if listener, err = net.Listen("tcp", "127.0.0.1:"+s.port); err == nil {
			return listener.Close()
		}
	}
	return err
}

// program finds name on the PATH, or else in the last folder that matches a pattern.
func program(name, folders string) (string, error) {
	path, err := exec.LookPath(name)
	if found, _ := filepath.Glob(filepath.Join(folders, name)); err != nil && len(found) > 0 {
		return found[len(found)-1], nil
	}
	return path, err
}

func (s *Server) asOwner(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	cmd.Env = append(os.Environ(), "TMPDIR="+s.dir)
	return cmd
}

// run runs a program that prepares the server's folder.
func (s *Server) run(ctx context.Context, path string, args ...string) error {
	if output, err := s.asOwner(exec.CommandContext(ctx, path, args...)).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", path, err, output)
	}
	return nil
}

// Restart crashes the server if it runs, starts it, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	s.stop()
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.asOwner(exec.Command(s.command[0], s.command[1:]...))
	cmd.Stdout, cmd.Stderr = log, log
	if s.process, err = child.Start(cmd); err != nil {
		return err
	}
	if err := s.awaitAnswer(ctx); err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (s *Server) awaitAnswer(ctx context.Context) error {
	db, err := sql.Open(s.Driver, s.DSN)
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-s.process.Exited():
			return errors.New("the server ended")
		case <-ctx.Done():
			return err
		}
	}
}

func (s *Server) stop() {
	if s.process != nil {
		_ = s.process.Signal(s.crash) // It fails only if the process has already ended.
		<-s.process.Exited()
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() error {
	s.stop()
	return os.RemoveAll(s.dir)
}
