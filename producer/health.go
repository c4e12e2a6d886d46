package producer

import (
	"context"
	"errors"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

const probeTimeout = time.Second

// assess learns what it can about r's broker and route from how r ended.
func (e *engine) assess(r *request, latency time.Duration, err error) {
	if r.async > 0 && (err == nil || errors.Is(err, ErrNotDurable) || errors.Is(err, remoting.ErrTimeout)) {
		r.link.window.answered(e.now, r.load, latency)
	}
	answer := brokerAnswer(err)
	switch {
	case r.class.oneway && err == nil: // being written says nothing of the broker
	case err == nil, answer != nil && !answer.BlamesBroker():
		r.link.err, r.link.latest, r.link.answered = nil, latency, e.now
		r.link.health.Answered(e.now, latency, e.pace)
		e.noteHealth(r.link)
	case r.turn.listed(): // a failure that nobody waits for is old news
		e.blame(r.link, err)
	}
	if answer != nil && answer.Code == protocol.GoAway {
		r.conn.Retire()
	}
	if err != nil && (answer == nil || answer.BlamesRoute()) {
		r.lane.topic.suspect = true
		e.poll(r.lane.topic)
	}
}

func (e *engine) blame(k *link, err error) {
	k.err = err
	k.health.Failed(e.now, brokerAnswer(err) == nil)
	e.noteHealth(k)
}

func (e *engine) noteHealth(k *link) {
	state := k.health.State()
	if state != route.Healthy {
		e.clock.unwell = true
	}
	if state != k.reported {
		e.observer.healthChanged(HealthEvent{Broker: k.endpoint.Name, Addr: k.endpoint.Addr, From: k.reported, To: state, Err: k.err})
		k.reported = state
	}
}

// reviewLinks measures brokers against each other, and starts the probes that
// are due.
func (e *engine) reviewLinks() {
	e.pace, e.clock.unwell = 0, false
	for _, k := range e.links {
		if pace := k.health.Pace(e.now); pace > 0 && (e.pace == 0 || pace < e.pace) {
			e.pace = pace
		}
	}
	for _, k := range e.links {
		if k.health.Review(e.now, e.pace) {
			e.probe(k)
		}
		e.noteHealth(k)
	}
}

// probe asks for a queue's last offset, as the Java client's detector does.
func (e *engine) probe(k *link) {
	question := &remoting.Frame{
		Code:   protocol.GetMaxOffset,
		Fields: protocol.QueueOffsetRequest{Topic: k.topic, Broker: k.endpoint.Name}.Fields(),
	}
	e.background(func(ctx context.Context) func() {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		conn, err := e.cluster.client.Conn(ctx, k.endpoint)
		start := time.Now()
		if err == nil {
			_, err = e.cluster.callOn(ctx, conn, question)
		}
		latency := time.Since(start)
		return func() { e.probed(k, conn, latency, err) }
	})
}

func (e *engine) probed(k *link, conn *remoting.Conn, latency time.Duration, err error) {
	// A producer may lack the right to ask. Being told so is an answer too.
	answer := brokerAnswer(err)
	answered := err == nil || answer != nil && answer.Remedy() != retryFree
	if answered {
		k.down, k.err = false, nil
	}
	k.health.Probed(e.now, answered, latency, e.pace)
	e.noteHealth(k)

	if conn != nil && errors.Is(err, context.DeadlineExceeded) && k.health.State() == route.Unavailable {
		k.abandon(conn)
	}
}

// abandon makes way for a new connection, which may work: when a host dies or a
// firewall forgets a connection, that only falls silent.
func (k *link) abandon(conn *remoting.Conn) {
	_, everAnswered := conn.PeerVersion()
	switch {
	case k.inFlight == 0:
		conn.Close()
	case everAnswered: // or a frozen broker would collect a connection for each probe
		conn.Retire()
	}
}
