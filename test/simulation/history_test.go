package simulation_test

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// history is the faults of a seed and the producer's log, in the order of time.
type history struct {
	start time.Time

	mu   sync.Mutex
	text strings.Builder
}

func newHistory() *history { return &history{start: time.Now()} }

// clock returns t as the history shows it.
func (h *history) clock(t time.Time) string { return fmt.Sprintf("%7.3f s", t.Sub(h.start).Seconds()) }

func (h *history) note(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fmt.Fprintf(&h.text, "%s  %s\n", h.clock(time.Now()), fmt.Sprintf(format, args...))
}

func (h *history) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.text.String()
}

// logger returns one that writes into the history.
func (h *history) logger() logrus.FieldLogger {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	logger.SetFormatter(h)
	return logger
}

// Format takes an entry into the history, and leaves the logger nothing to write.
func (h *history) Format(entry *logrus.Entry) ([]byte, error) {
	h.note("    producer: %s %v", entry.Message, entry.Data)
	return nil, nil
}
