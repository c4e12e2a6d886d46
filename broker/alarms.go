package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/clock"
)

// alarmTable holds alarms that can be cancelled by a key. Several may share one,
// as the copies of a message that was sent twice do.
type alarmTable[K comparable] struct {
	clock *clock.Clock

	mu     sync.Mutex // guards alarms
	alarms map[K][]*alarm
}

// hold is a stored message that consumers cannot see yet.
type hold struct {
	position int64
	topic    string // where it belongs
	due      time.Time
}

// alarm rings for a hold when that is due.
type alarm struct {
	hold

	onClock *clock.Alarm
}

// set calls ring when h is due, under the table's lock so that it never runs after
// cancel has returned. ring returns when to be called again, or the zero time.
func (t *alarmTable[K]) set(key K, h hold, ring func(horizon time.Time) time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.alarms == nil {
		t.alarms = make(map[K][]*alarm)
	}
	t.arm(key, h, ring)
}

func (t *alarmTable[K]) arm(key K, h hold, ring func(time.Time) time.Time) {
	a := &alarm{hold: h}
	a.onClock = t.clock.At(h.due, func(horizon time.Time) {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.alarms[key], a)
		if i < 0 {
			return
		}
		if t.alarms[key] = slices.Delete(t.alarms[key], i, i+1); len(t.alarms[key]) == 0 {
			delete(t.alarms, key)
		}
		if again := ring(horizon); !again.IsZero() {
			t.arm(key, hold{a.position, a.topic, again}, ring)
		}
	})
	t.alarms[key] = append(t.alarms[key], a)
}

// cancel ends the alarms of a key, and returns them.
func (t *alarmTable[K]) cancel(key K) []*alarm {
	t.mu.Lock()
	defer t.mu.Unlock()
	cancelled := t.alarms[key]
	for _, a := range cancelled {
		t.clock.Cancel(a.onClock)
	}
	delete(t.alarms, key)
	return cancelled
}

// holds returns what waits to enter a topic, in no order.
func (t *alarmTable[K]) holds(topic string) []hold {
	t.mu.Lock()
	defer t.mu.Unlock()
	var holds []hold
	for _, alarms := range t.alarms {
		for _, a := range alarms {
			if a.topic == topic {
				holds = append(holds, a.hold)
			}
		}
	}
	return holds
}
