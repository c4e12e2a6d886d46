package producer

import (
	"fmt"
	"math"
	"slices"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

// quickLook is how many blocked lanes a turn tries in vain before it leaves the
// rest to the next tick, so that a turn costs the same with any number of topics.
const quickLook = 32

// target is where a request can go now.
type target struct {
	link  *link
	conn  *remoting.Conn
	queue route.Queue
	index int // of queue in the route, for a free lane
}

// dispatch sends what it can. Lanes that have waited go first, one request each in
// turn.
func (e *engine) dispatch(maxMisses int) {
	for n, misses := e.blocked.front, 0; n != nil && misses < maxMisses; {
		l, next := n.value, n.next
		if !e.serve(l) && l.ready() {
			n, misses = next, misses+1
			continue
		}
		e.requeueLane(l)
		if next != nil || !l.ready() {
			n = next
		}
	}
	for l := e.woken.first(); l != nil; l = e.woken.first() {
		for e.serve(l) {
		}
		e.requeueLane(l)
	}
}

func (e *engine) requeueLane(l *lane) {
	l.turn.leave()
	if l.ready() {
		e.blocked.pushBack(&l.turn, l)
	}
}

// serve deals with the head of l, and returns false if that has to wait.
func (e *engine) serve(l *lane) bool {
	if !l.ready() {
		return false
	}
	head := l.waiting.first()
	if head.turn.afterGap() {
		e.fail(head, ErrOrderBroken)
		return true
	}
	find := e.freeTarget
	if l.pinned() {
		find = e.pinnedTarget
	}
	to := find(l, head)
	if to.conn == nil {
		return false
	}
	switch {
	case !head.class.timer || !predatesTimers(to.conn):
		e.send(l, to)
	case l.pinned() || !slices.ContainsFunc(l.topic.writable, l.suits):
		e.fail(head, fmt.Errorf("%w: DeliverAt needs RocketMQ 5, and %q is older", ErrUnsupported, to.queue.Broker))
	default: // the broker has only now proved too old, and will rank last
	}
	return true
}

func (e *engine) pinnedTarget(l *lane, head *envelope) target {
	k := l.topic.links[l.queue.Broker]
	if k == nil || k.unwell() {
		l.topic.suspect = true
	}
	if k == nil || e.resting(head) {
		return target{}
	}
	return target{link: k, conn: e.vacancy(k, l, head), queue: l.queue}
}

// freeTarget picks among the best brokers that the topic has. If those are only
// full, the lane waits for them rather than turn to a worse one.
func (e *engine) freeTarget(l *lane, head *envelope) target {
	if to := e.targetOfRank(l, head, 0); to.conn != nil {
		return to
	}
	best := math.MaxInt
	for _, k := range l.topic.writable {
		best = min(best, l.rank(k))
	}
	if best == 0 {
		return target{}
	}
	if l.topic.suspect = true; e.resting(head) {
		return target{}
	}
	return e.targetOfRank(l, head, best)
}

func (e *engine) targetOfRank(l *lane, head *envelope, rank int) target {
	t := l.topic
	var (
		asked *link // a broker's queues are neighbours, and need one answer
		free  bool
	)
	i, ok := t.picker.Next(func(i int) bool {
		if k := t.queueLinks[i]; k != asked {
			asked, free = k, k != nil && l.rank(k) == rank && e.vacancy(k, l, head) != nil
		}
		return free
	})
	if !ok {
		return target{}
	}
	return target{link: t.queueLinks[i], conn: t.queueLinks[i].conn, queue: t.route.Queues[i], index: i}
}

// rank orders brokers for l, lowest first. Among equally healthy ones, that which
// has just failed its messages comes last.
func (l *lane) rank(k *link) int {
	switch {
	case !l.suits(k):
		return math.MaxInt
	case k.endpoint.Name == l.avoid:
		return 2*k.rank() + 1
	default:
		return 2 * k.rank()
	}
}

// suits reports whether k may be new enough for the messages of a free lane. What
// an ended connection said does not count, since an upgrade ends connections.
func (l *lane) suits(k *link) bool {
	return !l.class.timer || k.conn == nil || k.conn.Context().Err() != nil || !predatesTimers(k.conn)
}

// predatesTimers reports whether conn's broker is known to be one that would
// acknowledge a timer message and deliver it at once.
func predatesTimers(conn *remoting.Conn) bool {
	version, known := conn.PeerVersion()
	return known && version < protocol.Version500
}
