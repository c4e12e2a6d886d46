package remote

import (
	"sync"
	"time"
)

// backlogs tells a request that is queued behind large answers from one that is lost.
// Repeating the former would only load a narrow link more. The zero value is ready.
type backlogs struct {
	mu     sync.Mutex // guards latest
	latest map[string]delivery
}

// delivery is an answer with a body.
type delivery struct{ askedAt, cameAt time.Time }

// delivered records that addr has just answered a request of askedAt with a body.
func (b *backlogs) delivered(addr string, askedAt time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil {
		b.latest = make(map[string]delivery)
	}
	b.latest[addr] = delivery{askedAt: askedAt, cameAt: time.Now()}
}

// holdUp reports whether addr is still delivering what was asked no later than askedAt.
func (b *backlogs) holdUp(addr string, askedAt time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	latest := b.latest[addr]
	return !latest.askedAt.After(askedAt) && time.Since(latest.cameAt) < repeatAfter/2
}
