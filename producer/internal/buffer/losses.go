package buffer

import "sync"

// Loss counts failed messages that nobody was told of.
type Loss struct {
	Count int
	First error
}

func (l *Loss) add(err error) {
	if l.Count++; l.First == nil {
		l.First = err
	}
}

// Losses keeps such failures until a flush has reported them. Flushes that overlap
// each report a loss, and one that begins later does not. The zero value is ready.
type Losses struct {
	mu         sync.Mutex // guards what follows, and what the keys point to
	unreported Loss
	flushes    map[*Loss]struct{}
}

// Add records the failure of one message.
func (l *Losses) Add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unreported.add(err)
	for seen := range l.flushes {
		seen.add(err)
	}
}

// During returns what was unreported when wait began, and what was lost while it
// ran. If wait fails it returns that error, and leaves the losses to a later call.
func (l *Losses) During(wait func() error) (Loss, error) {
	l.mu.Lock()
	seen := l.unreported
	if l.flushes == nil {
		l.flushes = make(map[*Loss]struct{})
	}
	l.flushes[&seen] = struct{}{}
	l.mu.Unlock()

	err := wait()

	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.flushes, &seen)
	if err != nil {
		return Loss{}, err
	}
	l.unreported = Loss{}
	return seen, nil
}
