package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/liftoff/liftoff/internal/remoting"
)

const (
	// registerTimeout bounds a request to a nameserver, and a wait for all of them.
	registerTimeout = time.Second
	// A nameserver that is down is retried soon, so that its restart is quick.
	minRegisterPause = 5 * time.Millisecond
	maxRegisterPause = 200 * time.Millisecond
)

// registrar keeps the nameservers up to date, each from its own goroutine so
// that a frozen one delays no other.
type registrar struct {
	listed atomic.Bool // the broker wants to be in the routes

	client *remoting.Client
	links  []*link
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

func startRegistrar(s *Server) *registrar {
	r := &registrar{client: remoting.NewClient(remoting.ClientConfig{
		Config: remoting.Config{Transport: remoting.Standard, Language: remoting.Java, Version: s.config.version.onTheWire()},
		Dial:   s.config.nameServerDial,
		TLS:    s.config.nameServerTLS,
		// A dead host closes no connection, and closing it would end the registration.
		IdleTimeout: math.MaxInt64,
	})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	for _, addr := range s.config.nameServers {
		l := &link{broker: s, registrar: r, addr: addr, wake: make(chan struct{}, 1)}
		r.links = append(r.links, l)
		r.tasks.Go(func() { l.run(r.ctx) })
	}
	return r
}

// poke has the nameservers updated, and does not wait.
func (r *registrar) poke() {
	for _, l := range r.links {
		l.poke()
	}
}

// flush has the nameservers updated, and reports those that were not in time.
func (r *registrar) flush() error {
	ctx, cancel := context.WithTimeout(r.ctx, registerTimeout)
	defer cancel()
	updates := make([]*update, len(r.links))
	for i, l := range r.links {
		updates[i] = l.poke()
	}
	var failures []error
	for i, u := range updates {
		if err := u.wait(ctx); err != nil {
			failures = append(failures, fmt.Errorf("broker: nameserver %s: %w", r.links[i].addr(), err))
		}
	}
	return errors.Join(failures...)
}

func (r *registrar) close() {
	r.cancel()
	r.tasks.Wait()
	r.client.Close()
}

// update is one attempt to bring a nameserver up to date, shared by all who
// asked for it before it began.
type update struct {
	done chan struct{}
	err  error
}

func (u *update) wait(ctx context.Context) error {
	select {
	case <-u.done:
	case <-ctx.Done():
	}
	select {
	case <-u.done:
		return u.err
	default:
		return ctx.Err()
	}
}
