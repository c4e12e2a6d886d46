package engine

import (
	"math"
	"time"

	"github.com/liftoff/liftoff/producer/internal/list"
)

const (
	// quickLook is how many crowded lanes a reply tries in vain before it leaves the
	// rest to the next tick, so that it costs the same with any number of topics.
	quickLook = 8
	// lookCost stretches the time between two looks at every blocked lane, for each
	// that there is.
	lookCost = 10 * time.Microsecond
	// longLine is how many crowded lanes gain more from further requests than from
	// larger batches.
	longLine = 16
)

// standing is what came of trying to send from a lane.
type standing int

const (
	served  standing = iota // It may have more to send.
	resting                 // It has nothing to send, or waits for its own request.
	crowded                 // It waits for a healthy broker to answer other requests.
	stalled                 // It waits for a route, a connection or the end of a back-off.
)

// schedule says which lanes to try, so that an event never tries them all.
type schedule struct {
	woken            list.List[lane] // not tried since they changed
	crowded, stalled list.List[lane] // the longest blocked first
	// answered is set when a broker has a place free, and changed when anything has
	// happened that could help any lane.
	answered, changed bool
	lookedAt          time.Duration // at every blocked lane
}

func (s *schedule) wake(l *lane) {
	switch {
	case !l.ready():
		l.blockedNode.Leave()
	case !l.wokenNode.In(&s.woken):
		s.woken.PushBack(&l.wokenNode, l)
	}
}

// run tries lanes until none can send. Those that have waited go first, and each
// gets one request in turn.
func (s *schedule) run(now time.Duration, serve func(*lane) standing) {
	blocked := s.crowded.Len() + s.stalled.Len()
	switch {
	case s.changed && now-s.lookedAt >= time.Duration(blocked/quickLook)*quickLook*lookCost:
		s.changed, s.lookedAt = false, now
		s.retry(&s.crowded, math.MaxInt, serve)
		s.retry(&s.stalled, math.MaxInt, serve)
	case s.answered:
		s.retry(&s.crowded, quickLook, serve)
	}
	s.answered = false
	for l := s.woken.First(); l != nil; l = s.woken.First() {
		l.wokenNode.Leave()
		s.file(l, serve(l))
	}
}

func (s *schedule) retry(lanes *list.List[lane], misses int, serve func(*lane) standing) {
	for l := range lanes.All() {
		standing := serve(l)
		if s.file(l, standing); standing == crowded {
			if misses--; misses == 0 {
				return
			}
		}
	}
}

// file puts l where its standing calls for. A lane that stays blocked keeps its place.
func (s *schedule) file(l *lane, standing standing) {
	switch {
	case standing == served, standing == resting:
		l.blockedNode.Leave()
		s.wake(l)
	case standing == crowded && !l.blockedNode.In(&s.crowded):
		s.crowded.PushBack(&l.blockedNode, l)
	case standing == stalled && !l.blockedNode.In(&s.stalled):
		s.stalled.PushBack(&l.blockedNode, l)
	}
}
