package feed

import (
	"context"

	"github.com/liftoff/liftoff/producer"
)

// maxWindowBytes keeps a window, with one more message of any size, within the
// producer's buffer. So a send never waits for room.
const maxWindowBytes = 16 << 20

// window holds the messages that await their outcome, oldest first.
type window struct {
	limit   int
	pending []pending
	bytes   int
	runs    map[string]*run // by sharding key
}

type pending struct {
	line   int64
	future *producer.Future
	key    string
	bytes  int
}

// run is the pending messages of one sharding key. None is stored after an earlier
// one has failed, so sending the failed lines again keeps the key's order.
type run struct {
	sequence producer.Sequence
	pending  int
}

func newWindow(limit int) *window { return &window{limit: limit, runs: make(map[string]*run)} }

func (w *window) empty() bool     { return len(w.pending) == 0 }
func (w *window) full() bool      { return len(w.pending) >= w.limit || w.bytes >= maxWindowBytes }
func (w *window) oldest() pending { return w.pending[0] }

func (w *window) send(ctx context.Context, p *producer.Producer, line int64, m *producer.Message) error {
	key := m.ShardingKey
	if key != "" {
		if w.runs[key] == nil {
			w.runs[key] = new(run)
		}
		w.runs[key].pending++
		m.Sequence = &w.runs[key].sequence
	}
	future, err := p.SendFuture(ctx, m)
	if err != nil {
		w.release(key)
		return err
	}
	bytes := sizeOf(m)
	w.pending = append(w.pending, pending{line: line, future: future, key: key, bytes: bytes})
	w.bytes += bytes
	return nil
}

func (w *window) pop() pending {
	oldest := w.pending[0]
	w.pending[0], w.pending = pending{}, w.pending[1:]
	w.bytes -= oldest.bytes
	w.release(oldest.key)
	return oldest
}

func (w *window) release(key string) {
	if r := w.runs[key]; r != nil {
		if r.pending--; r.pending == 0 {
			delete(w.runs, key)
		}
	}
}

func sizeOf(m *producer.Message) int {
	size := len(m.Body) + len(m.ID) + len(m.Tag) + len(m.ShardingKey)
	for _, key := range m.Keys {
		size += len(key)
	}
	for name, value := range m.Properties {
		size += len(name) + len(value)
	}
	return size
}
