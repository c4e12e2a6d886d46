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
	alarms map[K][]*clock.Alarm
}

// set calls ring at due, under the table's lock so that it never runs after
// cancel has returned. ring returns when to be called again, or the zero time.
func (t *alarmTable[K]) set(key K, due time.Time, ring func(horizon time.Time) time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.alarms == nil {
		t.alarms = make(map[K][]*clock.Alarm)
	}
	t.arm(key, due, ring)
}

func (t *alarmTable[K]) arm(key K, due time.Time, ring func(time.Time) time.Time) {
	var alarm *clock.Alarm
	alarm = t.clock.At(due, func(horizon time.Time) {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.alarms[key], alarm)
		if i < 0 {
			return
		}
		if t.alarms[key] = slices.Delete(t.alarms[key], i, i+1); len(t.alarms[key]) == 0 {
			delete(t.alarms, key)
		}
		if again := ring(horizon); !again.IsZero() {
			t.arm(key, again, ring)
		}
	})
	t.alarms[key] = append(t.alarms[key], alarm)
}

func (t *alarmTable[K]) cancel(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, alarm := range t.alarms[key] {
		t.clock.Cancel(alarm)
	}
	delete(t.alarms, key)
}
