package connect

import (
	"io"
	"log/slog"

	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"
)

// Slog returns a logger for [Config.Logger], or for any WithLogger of this module,
// that passes every entry from debug level up to logger. That one's handler decides
// which of them appear. Nil means [slog.Default].
func Slog(logger *slog.Logger) logrus.FieldLogger {
	if logger == nil {
		logger = slog.Default()
	}
	bridge := logrus.New()
	bridge.SetOutput(io.Discard)
	bridge.SetLevel(logrus.DebugLevel)
	bridge.AddHook(logrusslog.NewHook(logger, nil))
	return bridge
}
