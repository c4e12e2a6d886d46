package admin

import (
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

// Start is where reading starts in every queue: at [Earliest], at [Latest] or [At] a
// time. Its values are those of package consumer's Start, so each converts to the other.
type Start int64

const (
	// Latest is after the newest message.
	Latest Start = 0
	// Earliest is the oldest message that the broker still has.
	Earliest Start = -1
)

// At is the first message stored at or after t, to the millisecond, on the broker's clock.
func At(t time.Time) Start {
	if millis := t.UnixMilli(); millis > 0 {
		return Start(millis)
	}
	return Earliest
}

// onWire returns the time in milliseconds by which a broker knows s.
func (s Start) onWire() int64 {
	if s == Latest {
		return protocol.ResetToEnd
	}
	return max(int64(s), 0)
}
