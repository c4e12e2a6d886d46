package cluster

import (
	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/internal/serial"
)

const logBacklog = 1 << 10

// Log passes lines to the user's logger on a goroutine of its own, so that a slow
// one holds nothing up. A nil Log is silent.
type Log struct {
	logger logrus.FieldLogger
	queue  *serial.Queue
}

func newLog(logger logrus.FieldLogger) *Log {
	if logger == nil {
		return nil
	}
	return &Log{logger: logger, queue: serial.NewQueue(logBacklog)}
}

// Print logs a line, with err if that is not nil. It never waits, and drops the
// line if the logger is far behind.
func (l *Log) Print(level logrus.Level, text string, fields logrus.Fields, err error) {
	if l == nil {
		return
	}
	l.queue.Post(func() {
		entry := l.logger.WithFields(fields)
		if err != nil {
			entry = entry.WithError(err)
		}
		entry.Log(level, text)
	})
}

// Wait returns when every line has been logged, or when cancel is closed.
func (l *Log) Wait(cancel <-chan struct{}) {
	if l != nil {
		l.queue.Wait(cancel)
	}
}
