package buffer

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// windowBytes is how much is asked of one broker at once.
const windowBytes = 4 << 20

// Windows bounds the bytes that are on their way from each broker. On a narrow link,
// answers for a whole buffer would take so long that all requests behind them ran out
// of time, those that keep locks too. The zero value is ready, and safe for
// concurrent use.
type Windows struct {
	mu       sync.Mutex // guards byBroker
	byBroker map[string]*semaphore.Weighted
}

// Enter waits until so many more bytes may be asked of a broker, or ctx ends. Call
// leave once they have come.
func (w *Windows) Enter(ctx context.Context, broker string, bytes int) (leave func(), err error) {
	window, size := w.of(broker), int64(min(bytes, windowBytes))
	if err := window.Acquire(ctx, size); err != nil {
		return nil, err
	}
	return func() { window.Release(size) }, nil
}

func (w *Windows) of(broker string) *semaphore.Weighted {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byBroker == nil {
		w.byBroker = make(map[string]*semaphore.Weighted)
	}
	if w.byBroker[broker] == nil {
		w.byBroker[broker] = semaphore.NewWeighted(windowBytes)
	}
	return w.byBroker[broker]
}
