package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// link is a broker's tie to one nameserver.
type link struct {
	broker    *Server
	registrar *registrar
	addr      func() string
	wake      chan struct{}

	mu   sync.Mutex // guards next
	next *update    // nil unless someone has asked for one

	// Only run uses these.
	conn  *remoting.Conn // carries the registration; nil without one
	known int64          // the latest change of topics that the nameserver has
}

// poke asks for an update that begins after this call.
func (l *link) poke() *update {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		l.next = &update{done: make(chan struct{})}
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
	return l.next
}

func (l *link) run(ctx context.Context) {
	interval := l.broker.config.registerEvery
	for pause, failing := interval, false; l.await(ctx, pause); {
		switch err := l.update(ctx); {
		case err == nil:
			pause, failing = interval, false
		case failing:
			pause = min(2*pause, maxRegisterPause)
		case ctx.Err() == nil:
			pause, failing = minRegisterPause, true
			l.broker.log.WithField("nameserver", l.addr()).WithError(err).Warn("cannot update the nameserver")
		}
	}
}

// await returns when there is reason for an update, or false when ctx ends.
func (l *link) await(ctx context.Context, pause time.Duration) bool {
	var lost <-chan struct{}
	if l.conn != nil {
		lost = l.conn.Context().Done()
	}
	select {
	case <-l.wake:
	case <-lost:
		l.conn = nil
	case <-time.After(pause):
		l.known = 0
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (l *link) update(ctx context.Context) (err error) {
	l.mu.Lock()
	asked := l.next
	l.next = nil
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	switch {
	case !l.registrar.listed.Load():
		err = l.unregister(ctx)
	case l.broker.host.Active(): // a dead or frozen broker is silent
		err = l.register(ctx)
	}
	if asked != nil {
		asked.err = err
		close(asked.done)
	}
	return err
}

func (l *link) register(ctx context.Context) error {
	conn, err := l.registrar.client.Conn(ctx, remoting.Endpoint{Addr: l.addr()})
	if err != nil {
		return err
	}
	if conn != l.conn {
		l.conn, l.known = conn, 0
	}
	changes, all := l.broker.topics.changesSince(l.known)
	body := changes.Encode()
	header := protocol.RegisterRequest{BrokerIdentity: l.identity(), Checksum: protocol.Checksum(body), AllTopics: all}
	if err := call(ctx, conn, &remoting.Frame{Code: protocol.RegisterBroker, Fields: header.Fields(), Body: body}); err != nil {
		return err
	}
	l.known = changes.Version.Counter
	return nil
}

func (l *link) unregister(ctx context.Context) error {
	conn := l.conn
	if conn == nil {
		return nil
	}
	l.conn = nil
	defer conn.Close() // which ends the registration even if the request fails
	return call(ctx, conn, &remoting.Frame{Code: protocol.UnregisterBroker, Fields: l.identity().Fields()})
}

func (l *link) identity() protocol.BrokerIdentity {
	c := &l.broker.config
	return protocol.BrokerIdentity{Cluster: c.cluster, Name: c.name, ID: protocol.MasterID, Addr: l.broker.advertisedAddr()}
}

func call(ctx context.Context, conn *remoting.Conn, request *remoting.Frame) error {
	response, err := conn.Call(ctx, request)
	if err != nil {
		return err
	}
	return failureOf(response)
}

func failureOf(response *remoting.Frame) error {
	if response.Code == protocol.Success {
		return nil
	}
	return fmt.Errorf("%v: %.200q", Code(response.Code), response.Remark)
}
