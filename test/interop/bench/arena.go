package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/child"
	"github.com/liftoff/liftoff/test/interop/internal/contender"
	"github.com/liftoff/liftoff/test/interop/internal/jvm"
	"github.com/liftoff/liftoff/test/interop/internal/load"
)

// The length of a warm-up, in turns. A JVM must compile its code first, and then adapt to each row.
const (
	goWarmUp        = 1
	javaWarmUp      = 3
	firstJavaWarmUp = 15
	firstRealWarmUp = 12 // for each entrant in the real broker's first row
)

type process = child.Dialog[contender.Order, contender.Reply]

// An arena starts servers and contenders when a row first needs them, and keeps them warm.
type arena struct {
	*settings
	dir       string
	servers   map[serverKind]*server
	processes map[string]*process // by the entrant's name
}

// A runner is an entrant that is ready for its turns in one row.
type runner struct {
	process *process
	server  *server
	work    load.Work
}

func newArena(s *settings) (*arena, error) {
	dir, err := os.MkdirTemp("", "bench-")
	return &arena{settings: s, dir: dir, servers: map[serverKind]*server{}, processes: map[string]*process{}}, err
}

func (a *arena) close() (err error) {
	for _, p := range a.processes {
		p.Close()
	}
	for _, s := range a.servers {
		err = errors.Join(err, s.close())
	}
	return errors.Join(err, os.RemoveAll(a.dir))
}

// race gives the entrants of r their turns in rotation, so that a change in the machine's speed
// touches them all alike.
func (a *arena) race(ctx context.Context, r row) (_ result, err error) {
	runners, scores := make([]runner, len(r.entrants)), make([]score, len(r.entrants))
	turns := goWarmUp
	if r.server == realBroker && a.servers[realBroker] == nil {
		turns = firstRealWarmUp
	}
	for i, e := range r.entrants {
		if runners[i], err = a.warmUp(ctx, r, e, turns); err != nil {
			return result{}, fmt.Errorf("%s: %w", e.name, err)
		}
		scores[i].entrant = e
	}
	for round := range a.rounds {
		for i, e := range r.entrants {
			m, err := runners[i].run(ctx, a.turn, a.profilePath(r, e, round))
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", e.name, err)
			}
			scores[i].turns = append(scores[i].turns, m)
		}
	}
	for i, e := range r.entrants {
		if _, err := runners[i].order(ctx, contender.Order{Operation: contender.Close}); err != nil {
			return result{}, fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return result{row: r, scores: scores}, nil
}

func (a *arena) warmUp(ctx context.Context, r row, e entrant, turns int) (_ runner, err error) {
	if e.setup.Kind == contender.Java {
		if turns = max(turns, javaWarmUp); a.processes[e.name] == nil {
			turns = firstJavaWarmUp
		}
	}
	run := runner{work: r.work}
	if run.server, err = a.server(ctx, cmp.Or(e.server, r.server)); err != nil {
		return run, err
	}
	if run.process, err = a.process(ctx, e); err != nil {
		return run, err
	}
	run.work.NameServer, run.work.CertPEM = run.server.admin.NameServer, run.server.certPEM
	run.work.Keys = load.Names("key-", e.keys)
	if _, err := run.order(ctx, contender.Order{Operation: contender.Open, Setup: e.setup, Work: run.work}); err != nil {
		return run, err
	}
	_, err = run.run(ctx, time.Duration(turns)*a.turn, "")
	return run, err
}

func (a *arena) server(ctx context.Context, kind serverKind) (*server, error) {
	if a.servers[kind] == nil {
		s, err := startServer(ctx, kind, a.version)
		if err != nil {
			return nil, err
		}
		a.servers[kind] = s
	}
	return a.servers[kind], nil
}

func (a *arena) process(ctx context.Context, e entrant) (*process, error) {
	if a.processes[e.name] == nil {
		cmd, err := a.command(ctx, e)
		if err != nil {
			return nil, err
		}
		p, err := child.StartDialog[contender.Order, contender.Reply](cmd)
		if err != nil {
			return nil, err
		}
		a.processes[e.name] = p
	}
	return a.processes[e.name], nil
}

func (a *arena) command(ctx context.Context, e entrant) (*exec.Cmd, error) {
	if e.setup.Kind != contender.Java {
		return inRole(contenderRole)
	}
	program := jvm.Program{Version: jvm.V5, Main: "bench.Main", Home: filepath.Join(a.dir, slug(e.name)), Tuning: jvm.FullSpeed()}
	return program.Command(ctx)
}

func (a *arena) profilePath(r row, e entrant, round int) string {
	if a.profiles == "" {
		return ""
	}
	return filepath.Join(a.profiles, fmt.Sprintf("%s.%s.%d.pprof", slug(r.name), slug(e.name), round+1))
}

var notInSlug = regexp.MustCompile(`\W+`)

func slug(name string) string { return notInSlug.ReplaceAllString(name, "-") }

// run returns a turn's measurement once the server's offsets have confirmed it.
func (r runner) run(ctx context.Context, d time.Duration, profile string) (load.Measurement, error) {
	before, err := r.server.count(ctx, r.work.Topics)
	if err != nil {
		return load.Measurement{}, err
	}
	m, err := r.order(ctx, contender.Order{Operation: contender.Run, Duration: d, Profile: profile})
	if err != nil {
		return m, err
	}
	if m.Sent == 0 {
		return m, fmt.Errorf("no message was acknowledged: %s", m.FirstError)
	}
	ended := time.Now()
	err = r.server.confirm(ctx, r.work.Topics, before+m.Sent, confirmTimeout)
	if r.work.Mode == load.Oneway {
		m.Elapsed += time.Since(ended) // The client may still have been writing.
	}
	return m, err
}

func (r runner) order(ctx context.Context, o contender.Order) (load.Measurement, error) {
	ctx, cancel := context.WithTimeout(ctx, o.Duration+2*load.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, r.process.Kill)()
	if err := r.process.Send(o); err != nil {
		return load.Measurement{}, err
	}
	reply, err := r.process.Receive()
	switch {
	case err != nil:
		return load.Measurement{}, cmp.Or(ctx.Err(), err)
	case reply.Error != "":
		return load.Measurement{}, errors.New(reply.Error)
	}
	return reply.Measurement, nil
}
