package relay

import (
	"sync"
	"time"

	"github.com/liftoff/liftoff/outbox/internal/store"
)

const (
	// arrivalWait is how long after an Add its commit is expected.
	arrivalWait = 2 * time.Second
	// maxExpected bounds the ids of messages that were rolled back.
	maxExpected = 4096
)

// Arrivals tells a relay of the messages that its own process is adding. Nobody
// tells it of their commit, so it polls quickly until it has seen them. Arrivals is
// safe for concurrent use.
type Arrivals struct {
	wake signal

	mu       sync.Mutex // guards all below
	watchers int
	expected map[string]struct{}
	until    time.Time
}

// NewArrivals returns Arrivals that expect nothing.
func NewArrivals() *Arrivals {
	return &Arrivals{wake: newSignal(), expected: make(map[string]struct{})}
}

// Expect is called before a message is inserted, since it may be seen at once.
func (a *Arrivals) Expect(messageID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watchers == 0 {
		return
	}
	if len(a.expected) < maxExpected {
		a.expected[messageID] = struct{}{}
	}
	a.until = time.Now().Add(arrivalWait)
	a.wake.raise()
}

func (a *Arrivals) watch(begin bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if begin {
		a.watchers++
	} else {
		a.watchers--
	}
}

func (a *Arrivals) saw(rows []store.Row) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := 0; i < len(rows) && len(a.expected) > 0; i++ {
		delete(a.expected, rows[i].MessageID)
	}
}

func (a *Arrivals) pending() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().After(a.until) {
		clear(a.expected)
	}
	return len(a.expected) > 0
}
