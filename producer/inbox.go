package producer

import "sync"

// inbox is the only way into the engine. None of its methods waits.
type inbox struct {
	wake chan struct{}

	mu       sync.Mutex // guards what follows
	mail     mail
	epoch    *epoch
	accepted int64 // in epoch
	refusing bool  // takes no more envelopes
	// spares are finished envelopes on their way back to the senders. Under a lock
	// that both sides take anyway, that costs less than a sync.Pool between cores.
	spares []*envelope
}

// mail is what has gathered for the engine's next turn.
type mail struct {
	envelopes []*envelope
	events    []func()
	last      bool // nothing follows
}

func (m *mail) empty() bool { return len(m.envelopes)+len(m.events) == 0 }

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1), epoch: firstEpoch()} }

// accept hands v to the engine, or returns false if the producer is closing. In
// exchange it may give an empty envelope.
func (in *inbox) accept(v *envelope) (spare *envelope, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.refusing {
		return nil, false
	}
	in.ring()
	v.epoch = in.epoch
	in.accepted++
	in.mail.envelopes = append(in.mail.envelopes, v)
	if last := len(in.spares) - 1; last >= 0 {
		spare, in.spares[last], in.spares = in.spares[last], nil, in.spares[:last]
	}
	return spare, true
}

func (in *inbox) addSpares(envelopes []*envelope) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.spares = append(in.spares, envelopes...)
}

// shedSpares moves them to a pool, which frees what stays unused.
func (in *inbox) shedSpares(to *sync.Pool) {
	in.mu.Lock()
	spares := in.spares
	in.spares = nil
	in.mu.Unlock()
	for _, v := range spares {
		to.Put(v)
	}
}

// post has the engine run event, after it has taken in every envelope accepted so
// far. It returns false if the engine is stopping.
func (in *inbox) post(event func()) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.mail.last {
		return false
	}
	in.ring()
	in.mail.events = append(in.mail.events, event)
	return true
}

// ring wakes the engine for the first piece of mail. The rest come along.
func (in *inbox) ring() {
	if in.mail.empty() {
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
}

// take swaps the mail for the engine's previous, whose memory it uses again.
func (in *inbox) take(spent mail) mail {
	clear(spent.envelopes)
	clear(spent.events)
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.mail
	in.mail = mail{spent.envelopes[:0], spent.events[:0], taken.last}
	return taken
}

// flush returns a channel that is closed once everything accepted so far has
// been reported.
func (in *inbox) flush() <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	sealed := in.epoch
	in.epoch, in.accepted = sealed.seal(in.accepted), 0
	return sealed.done
}

func (in *inbox) refuse() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.refusing = true
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ring()
	in.mail.last = true
}
