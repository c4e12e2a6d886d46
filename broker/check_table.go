package broker

import "sync"

// checkTable counts the checks of each undecided half message, by its position.
// Its zero value is empty.
type checkTable struct {
	mu     sync.Mutex // guards counts
	counts map[int64]int
}

// add counts one more check, and returns how many there have been.
func (t *checkTable) add(position int64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = make(map[int64]int)
	}
	t.counts[position]++
	return t.counts[position]
}

func (t *checkTable) count(position int64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[position]
}

func (t *checkTable) forget(position int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.counts, position)
}

func (t *checkTable) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts = nil
}
