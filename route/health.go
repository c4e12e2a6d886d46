package route

import "time"

// State is how far a broker is trusted with new messages.
type State int

const (
	// Healthy brokers share new messages equally.
	Healthy State = iota
	// Avoided brokers are slow, refusing or quiet. They get only pinned
	// messages, unless the topic has no healthy broker.
	Avoided
	// Unavailable brokers have failed several times in a row, and are left out
	// as avoided ones are.
	Unavailable
)

// String returns "healthy", "avoided" or "unavailable".
func (s State) String() string {
	switch s {
	case Healthy:
		return "healthy"
	case Avoided:
		return "avoided"
	default:
		return "unavailable"
	}
}

const (
	// minQuiet is how long a fast broker may be silent with requests outstanding.
	// At 150 ms, too many sends are already stuck behind a frozen one.
	minQuiet = 100 * time.Millisecond
	// A broker is far slower than its peers above slowFactor × theirs + slowMargin.
	slowFactor = 4
	slowMargin = 40 * time.Millisecond
	// The time before a probe doubles from minPenalty with each relapse, until
	// the broker has been well for forgiveAfter.
	minPenalty   = 250 * time.Millisecond
	maxPenalty   = 3 * time.Second
	forgiveAfter = 10 * time.Second
	// reprobeAfter is the longest pause after a probe that failed.
	reprobeAfter = time.Second
	// sampleLife is how long a latency says something about the present.
	sampleLife = 5 * time.Second
)

// Health judges one broker by its requests. It is told the time and starts no
// timer. It is not safe for concurrent use.
//
// Where a method takes peers, that is the lowest [Health.Pace] above zero among
// the brokers, or zero if there is none.
//
// Deprecated: The producer no longer uses it. Its Stats and its OnHealth hook give
// each broker's [State].
type Health struct {
	_ [0]func() // not comparable, so that it can grow

	threshold int
	state     State
	errors    int  // in a row
	silent    bool // its latest trouble was a lack of answers, not a bad one
	onTrial   bool // restored by a probe, and no message has confirmed it

	latency   time.Duration // a moving average
	sampledAt time.Time

	outstanding int
	waitingFrom time.Time // the start of its silence, while any are outstanding

	penalty    time.Duration
	restoredAt time.Time
	probeAt    time.Time // zero while a probe is under way
}

// NewHealth returns the health of a broker not yet heard from, which threshold
// errors in a row make unavailable.
//
// Deprecated: See [Health].
func NewHealth(threshold int) *Health { return &Health{threshold: threshold} }

// State returns the verdict.
func (h *Health) State() State { return h.state }

// Latency returns the broker's recent time to answer a send, or zero.
func (h *Health) Latency() time.Duration { return h.latency }

// Pace returns the latency of a healthy broker that has just answered, which
// others are measured against. Otherwise it returns zero.
func (h *Health) Pace(now time.Time) time.Duration {
	if h.state != Healthy || now.Sub(h.sampledAt) > sampleLife {
		return 0
	}
	return h.latency
}

// Rank orders brokers for a new message, lowest first: 0 for a healthy one, 1
// for one that at least answers, and 2 for a silent one.
func (h *Health) Rank() int {
	switch {
	case h.state != Healthy && h.silent:
		return 2
	case h.state != Healthy || h.onTrial && h.outstanding > 0: // a trial risks one request
		return 1
	default:
		return 0
	}
}

// Begin records that the broker is being waited for, until [Health.End].
func (h *Health) Begin(now time.Time) {
	if h.outstanding++; h.outstanding == 1 {
		h.waitingFrom = now
	}
}

// End records that one wait is over, with or without an answer.
func (h *Health) End() { h.outstanding-- }

// Answered records a proper answer to a send, even a late one.
func (h *Health) Answered(now time.Time, latency, peers time.Duration) {
	if h.latency == 0 || h.onTrial || h.state != Healthy {
		h.latency = max(latency, 1) // the old average describes other times
	} else {
		h.latency += (latency - h.latency) / 4
	}
	h.sampledAt, h.waitingFrom = now, now
	h.errors, h.silent, h.onTrial = 0, false, false
	if isSlow(h.latency, peers) {
		h.avoid(now)
	} else {
		h.restore(now)
	}
}

// Failed records a refusal or, if silent, a request or dial that got no answer.
func (h *Health) Failed(now time.Time, silent bool) {
	if h.silent = silent; !silent {
		h.waitingFrom = now
	}
	h.avoid(now)
	if h.errors++; h.errors >= h.threshold {
		h.state = Unavailable
	}
}

// Review notices a broker that has gone quiet or fallen behind its peers. It
// returns true when a probe is due, and then not again before [Health.Probed].
func (h *Health) Review(now time.Time, peers time.Duration) (probe bool) {
	switch {
	case h.outstanding > 0 && now.Sub(h.waitingFrom) > max(minQuiet, slowFactor*h.latency):
		h.silent = true
		h.avoid(now)
	case !h.onTrial && isSlow(h.Pace(now), peers):
		h.avoid(now)
	}
	if h.state == Healthy || h.probeAt.IsZero() || now.Before(h.probeAt) {
		return false
	}
	h.probeAt = time.Time{}
	return true
}

// Probed records the end of a probe. A prompt answer restores the broker.
func (h *Health) Probed(now time.Time, answered bool, latency, peers time.Duration) {
	if h.state == Healthy {
		return
	}
	h.probeAt = now.Add(min(h.penalty, reprobeAfter))
	switch {
	case !answered:
		h.Failed(now, h.silent)
	case !isSlow(latency, peers):
		h.errors, h.onTrial = 0, true
		h.restore(now)
	}
}

func isSlow(latency, peers time.Duration) bool {
	return peers > 0 && latency > slowFactor*peers+slowMargin
}

func (h *Health) avoid(now time.Time) {
	if h.state != Healthy {
		return
	}
	if now.Sub(h.restoredAt) > forgiveAfter && !h.onTrial {
		h.penalty = 0
	}
	h.state = Avoided
	h.penalty = min(max(2*h.penalty, minPenalty), maxPenalty)
	h.probeAt = now.Add(h.penalty)
}

func (h *Health) restore(now time.Time) {
	if h.state != Healthy {
		h.state, h.restoredAt = Healthy, now
	}
}
