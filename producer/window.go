package producer

import "time"

const (
	minWindow     = 8
	initialWindow = 128
	maxWindow     = maxInFlight * maxBatchMessages
	windowGrowth  = 4
	// maxBacklog is how much work may queue at a broker, beyond a round trip's.
	maxBacklog = 300 * time.Millisecond
	// windowLife is how long a window stays open without an answer to confirm it.
	windowLife = time.Second
)

// window bounds the async messages that a broker has at once, by the rate at which
// it answers. The rest of a backlog stays here, where a blocking call can overtake
// it and no attempt runs out of time. Blocking calls are bounded by their callers.
type window struct {
	size       int
	load       int           // messages in flight
	roundTrip  time.Duration // the latency without a backlog
	answeredAt time.Time
}

// room returns how many more messages may go now.
func (w *window) room(now time.Time) int {
	if w.load == 0 && now.Sub(w.answeredAt) > windowLife {
		w.size = min(w.size, initialWindow)
	}
	return w.size - w.load
}

// answered learns from a request that brought the broker's load up to load.
func (w *window) answered(now time.Time, load int, latency time.Duration) {
	w.answeredAt = now
	if load <= minWindow || latency < w.roundTrip {
		w.roundTrip = latency
	}
	allowed := 2*w.roundTrip + maxBacklog
	fitting := int(min(int64(load)*int64(allowed)/int64(max(latency, 1)), maxWindow))
	if latency <= allowed {
		w.size = max(w.size, min(fitting, windowGrowth*load))
		return
	}
	// Halving brings a broker that is distant rather than busy down to minWindow
	// soon, which tells the two apart.
	w.size = min(w.size, max(fitting/2, minWindow))
}
