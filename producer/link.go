package producer

import (
	"context"
	"errors"
	"time"

	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

const (
	// maxInFlight is the requests that a broker may have at once. Fewer starve a
	// distant broker, and more make batches small.
	maxInFlight = 8
	// maxInFlightSmall is the same for requests that waiting would not make larger,
	// while the broker answers within promptLatency. A real one refuses what has
	// queued for longer.
	maxInFlightSmall = 128
	promptLatency    = 200 * time.Millisecond
	// maxInFlightNear is enough to keep a broker busy that answers within
	// nearLatency, and makes the batches of blocking callers several times larger.
	maxInFlightNear = 2
	nearLatency     = time.Millisecond
	// The pause between dials doubles from minRedial while they follow each other.
	minRedial = 20 * time.Millisecond
	maxRedial = 400 * time.Millisecond
)

var errConnecting = errors.New("the connection was not made in time")

// link is the engine's state for one broker at one address.
type link struct {
	endpoint remoting.Endpoint
	users    int    // topics
	topic    string // one of theirs, for probes
	inFlight int
	window   window
	answered time.Time // when it last did

	health   *route.Health
	latest   time.Duration // the latency of its latest answer
	reported route.State   // the last that the observer was told
	err      error         // the latest failure, until something succeeds

	conn    *remoting.Conn // the latest that it had
	dialing bool
	down    bool // the latest dial failed
	dialed  time.Time
	pause   time.Duration // from dialed to the next dial
	asking  bool          // for its version
}

func (e *engine) useLink(endpoint remoting.Endpoint, t *topic) *link {
	k := e.links[endpoint]
	if k == nil {
		k = &link{endpoint: endpoint, window: window{size: initialWindow}, health: route.NewHealth(e.config.failureThreshold)}
		e.links[endpoint] = k
	}
	k.users++
	k.topic = t.wireName
	return k
}

func (e *engine) dropLink(k *link) {
	if k.users--; k.users == 0 {
		delete(e.links, k.endpoint)
	}
}

func (k *link) unwell() bool { return k.health.State() != route.Healthy }

// latency is how long an answer from k can be expected to take. The average alone
// lags while a backlog builds up.
func (k *link) latency() time.Duration { return max(k.health.Latency(), k.latest) }

// rank is that of its health, or worse than any for a broker that cannot be dialled.
func (k *link) rank() int {
	if k.down {
		return 3
	}
	return k.health.Rank()
}

func (k *link) attempt(err error) Attempt {
	return Attempt{Broker: k.endpoint.Name, Addr: k.endpoint.Addr, Err: err}
}

// unreachable says why k has no connection, or returns nil.
func (k *link) unreachable() error {
	switch {
	case k.down:
		return k.err
	case k.conn != nil:
		return context.Cause(k.conn.Context())
	case k.dialing:
		return errConnecting
	default:
		return nil
	}
}

// vacancy returns a connection that takes a request for head, the first of l,
// now, or nil.
func (e *engine) vacancy(k *link, l *lane, head *envelope) *remoting.Conn {
	if k.dialing || !e.admits(k, l, head) {
		return nil
	}
	conn := e.cluster.client.Ready(k.endpoint)
	if conn == nil {
		e.dial(k)
		return nil
	}
	k.conn, k.down = conn, false
	if _, known := conn.PeerVersion(); head.class.timer && !known {
		e.askVersion(k, conn)
		return nil
	}
	if conn.Saturated() {
		return nil
	}
	return conn
}

// admits reports whether what k has in flight leaves room for head.
func (e *engine) admits(k *link, l *lane, head *envelope) bool {
	if head.class.oneway || e.pressing(head) {
		return true
	}
	return k.inFlight < e.limit(k, l, head) && (head.mode.blocks() || k.window.room(e.now) > 0)
}

// limit returns how many requests k may have for head to join them. The higher
// one holds only while answers flow, so that a broker that stops traps few.
func (e *engine) limit(k *link, l *lane, head *envelope) int {
	latency := k.latency()
	flowing := latency < promptLatency && e.now.Sub(k.answered) <= 2*latency
	switch {
	case flowing && (head.class.shape != batchable || l.inFlight == 0):
		return maxInFlightSmall
	case flowing && latency < nearLatency:
		return maxInFlightNear
	default:
		return maxInFlight
	}
}

// pressing reports whether a blocking call has waited long enough to exceed
// maxInFlight. At a slow broker, its budget may not cover another's answer as well
// as its own. The callers bound how many do so.
func (e *engine) pressing(v *envelope) bool {
	return v.mode.blocks() && e.now.Sub(v.start) >= v.patience/10
}

// dial connects in the background. No message waits for this dial in particular:
// each takes the first broker that has a connection.
func (e *engine) dial(k *link) {
	since := e.now.Sub(k.dialed)
	if since < k.pause {
		return
	}
	if since > 2*maxRedial {
		k.pause = 0
	}
	k.dialing, k.pause = true, min(max(2*k.pause, minRedial), maxRedial)
	k.health.Begin(e.now)
	e.background(func(ctx context.Context) func() {
		conn, err := e.cluster.client.Conn(ctx, k.endpoint)
		return func() {
			k.health.End()
			k.conn, k.dialing, k.down, k.dialed = conn, false, err != nil, e.now
			if err != nil {
				e.blame(k, err)
			}
		}
	})
}

// askVersion draws an answer from conn, since every answer names the version.
func (e *engine) askVersion(k *link, conn *remoting.Conn) {
	if k.asking {
		return
	}
	k.asking = true
	e.background(func(ctx context.Context) func() {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if _, err := e.cluster.callOn(ctx, conn, e.cluster.hello(conn)); err != nil {
			<-ctx.Done() // so that a call that fails at once is not repeated at once
		}
		return func() { k.asking = false }
	})
}
