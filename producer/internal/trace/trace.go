// Package trace gathers the records of RocketMQ's message trace into messages.
package trace

import (
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

const (
	backlog = 16 << 10 // records
	delay   = 500 * time.Millisecond
	// A trace message is sent at the size that the Java client aims for, or when
	// its keys near the limit of properties.
	maxBody = 128_000
	maxKeys = 15_000
)

// Record is one line of the trace.
type Record struct {
	Encoder interface{ Append([]byte) []byte }
	// Tools look a trace up by the ID and the joined Keys of its message.
	ID, Keys string
}

// Gatherer is safe for concurrent use, and must be closed.
type Gatherer struct {
	send    func(body []byte, keys []string)
	records chan Record
	stop    chan struct{}
	stopped chan struct{}

	body     []byte
	keys     []string
	keysSize int
}

// NewGatherer returns one that calls send, on a goroutine of its own, with each trace
// message. send must not keep its arguments.
func NewGatherer(send func(body []byte, keys []string)) *Gatherer {
	g := &Gatherer{send: send, records: make(chan Record, backlog), stop: make(chan struct{}), stopped: make(chan struct{})}
	go g.run()
	return g
}

// Add never waits, and drops r if the gatherer is far behind.
func (g *Gatherer) Add(r Record) {
	select {
	case g.records <- r:
	default:
	}
}

// Close sends what is left.
func (g *Gatherer) Close() {
	close(g.stop)
	<-g.stopped
}

func (g *Gatherer) run() {
	defer close(g.stopped)
	ticker := time.NewTicker(delay)
	defer ticker.Stop()
	for {
		select {
		case r := <-g.records:
			g.gather(r)
		case <-ticker.C:
			g.flush()
		case <-g.stop:
			for len(g.records) > 0 {
				g.gather(<-g.records)
			}
			g.flush()
			return
		}
	}
}

func (g *Gatherer) gather(r Record) {
	size := len(r.ID) + len(r.Keys) + 2
	if len(g.body) >= maxBody || g.keysSize+size > maxKeys {
		g.flush()
	}
	g.body, g.keysSize = r.Encoder.Append(g.body), g.keysSize+size
	g.keys = append(append(g.keys, r.ID), protocol.SplitKeys(r.Keys)...)
}

func (g *Gatherer) flush() {
	if len(g.body) > 0 {
		g.send(g.body, g.keys)
	}
	g.body, g.keys, g.keysSize = g.body[:0], g.keys[:0], 0
}
