package load

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// timedShare is one in how many messages are timed when many are in flight, and reading the clock
// for each would show in the result. It is prime, so as not to fall in step with batches.
const timedShare = 61

// A Client is a producer under test.
type Client interface {
	// Send returns once m is acknowledged.
	Send(m Message) error
	// SendOneway asks for no acknowledgement.
	SendOneway(m Message) error
	// Async returns a function that sends a message and has done called once with the outcome.
	// Binding done ahead of time keeps the benchmark's own allocations out of the count.
	Async(done func(error)) (send func(Message))
}

// Drive sends w through c until t is over, and waits for the answers.
func Drive(t *Turn, c Client, w *Work) {
	switch w.Mode {
	case Async:
		var senders sync.WaitGroup
		for range max(w.Senders, 1) {
			senders.Go(func() { driveAsync(t, c, w, w.InFlight/max(w.Senders, 1)) })
		}
		senders.Wait()
	case Sync:
		driveCallers(t, c.Send, w)
	case Oneway:
		driveCallers(t, c.SendOneway, w)
	}
}

func driveCallers(t *Turn, send func(Message) error, w *Work) {
	var callers sync.WaitGroup
	for caller := range w.InFlight {
		callers.Go(func() {
			n := 0
			for ; !t.Over(); n++ {
				var start time.Time
				timed := w.InFlight == 1 || (caller+n)%timedShare == 0
				if timed {
					start = time.Now()
				}
				if err := send(w.message(caller + n)); err != nil {
					t.Failed(1, err)
				}
				if timed {
					t.Answered(start)
				}
			}
			t.Attempted(n)
		})
	}
	callers.Wait()
}

// A stopwatch times one async message at a time.
type stopwatch struct {
	start time.Time
	send  func(Message)
}

func driveAsync(t *Turn, c Client, w *Work, share int) {
	inFlight := newWindow(share)
	done := func(err error) {
		if err != nil {
			t.Failed(1, err)
		}
		inFlight.leave()
	}
	idle := make(chan *stopwatch, share)
	sendTimed := func(m Message, start time.Time) {
		var s *stopwatch
		select {
		case s = <-idle:
		default:
			s = new(stopwatch)
			s.send = c.Async(func(err error) {
				t.Answered(s.start)
				idle <- s
				done(err)
			})
		}
		s.start = start
		s.send(m)
	}

	send, begin, n := c.Async(done), time.Now(), 0
	for ; !t.Over(); n++ {
		inFlight.enter()
		switch m := w.message(n); {
		case w.Rate > 0:
			due := begin.Add(time.Duration(n) * time.Second / time.Duration(w.Rate))
			SleepUntil(due)
			sendTimed(m, due)
		case n%timedShare == 0:
			sendTimed(m, time.Now())
		default:
			send(m)
		}
	}
	t.Attempted(n)
	inFlight.drain()
}

// A window limits the messages in flight of one sender. Unlike a channel or a shared count, which
// would cost as much as a send, it has the sender look at the answers only when it seems full.
type window struct {
	size, entered, seen int64 // the sender's

	_       cpu.CacheLinePad
	left    atomic.Int64
	awaited atomic.Int64 // the value of left that wakes the sender
	wake    chan struct{}
}

func newWindow(size int) *window { return &window{size: int64(size), wake: make(chan struct{}, 1)} }

func (w *window) enter() {
	w.entered++
	w.await(w.entered - w.size)
}

func (w *window) drain() { w.await(w.entered) }

func (w *window) await(left int64) {
	for w.seen < left {
		w.awaited.Store(left)
		if w.seen = w.left.Load(); w.seen < left {
			<-w.wake
		}
	}
}

func (w *window) leave() {
	if w.left.Add(1) == w.awaited.Load() {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}
