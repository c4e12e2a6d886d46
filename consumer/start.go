package consumer

import (
	"time"

	"github.com/liftoff/liftoff/consumer/internal/offsets"
)

// Start is where a new group starts to read a topic; see [WithStart].
type Start int64

const (
	// Latest skips what was stored before Run was called.
	Latest Start = 0
	// Earliest reads all that the brokers still have.
	Earliest Start = -1
)

// At skips what was stored before t, on the brokers' clocks. A time that is still to
// come skips only what has been stored so far.
func At(t time.Time) Start {
	if millis := t.UnixMilli(); millis > 0 {
		return Start(millis)
	}
	return Earliest
}

// from makes Latest a time, so that it skips nothing that is sent while the consumer
// connects or a broker is down.
func (s Start) from(began time.Time) offsets.Start {
	switch {
	case s == Latest:
		return offsets.Start{At: began.Add(time.Millisecond), Latest: true}
	case s < 0:
		return offsets.Start{}
	default:
		return offsets.Start{At: time.UnixMilli(int64(s))}
	}
}

func (s Start) onWire() string {
	switch {
	case s == Latest:
		return "CONSUME_FROM_LAST_OFFSET"
	case s < 0:
		return "CONSUME_FROM_FIRST_OFFSET"
	default:
		return "CONSUME_FROM_TIMESTAMP"
	}
}
