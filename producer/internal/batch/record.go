package batch

import (
	"time"

	"github.com/liftoff/liftoff/producer/internal/buffer"
)

// Record is all that is kept of a message, or of an explicit batch, beside its
// bytes. Its times are on the engine's clock.
type Record struct {
	ID  string
	Key string // the sharding key, if any
	// Recipient hears the outcome if Traits has Inline or Callback.
	Recipient Recipient
	Step      *Step // nil outside a sequence
	Group     *buffer.FlushGroup

	Start, Deadline time.Duration
	Size            int32 // of its bytes
	Messages        int16 // 1, except for an explicit batch
	Traits          Traits
}

// Traits are the bits that say how a record is treated.
type Traits uint8

const (
	// Blocking marks a message whose caller waits for the broker's answer.
	Blocking Traits = 1 << iota
	// Keyless marks a message without look-up keys, which a compaction topic refuses.
	Keyless
	// Inline has the Recipient told at once, under the engine's lock.
	Inline
	// Callback has the Recipient told on the pool that runs users' code.
	Callback
	// Unheard marks a message whose failure only a flush reports.
	Unheard
	// Ended marks a record that has had its outcome, and only keeps its place.
	Ended
)

// Is reports whether r has any of traits.
func (r *Record) Is(traits Traits) bool { return r.Traits&traits != 0 }

// Room returns what r takes of the buffer.
func (r *Record) Room() buffer.Amount {
	room := buffer.Amount{Messages: int64(r.Messages), Bytes: int64(r.Size)}
	if r.Is(Callback) {
		room.Callbacks = 1
	}
	return room
}

// Tally counts the records of a batch that have not ended.
type Tally struct {
	Records, Messages, Bytes int
	// The rest count records by trait, and Steps those in a sequence.
	Blocking, Keyless, Inline, Callbacks, Unheard, Steps int
}

// count adds r to t if sign is 1, and takes it out if sign is -1.
func (t *Tally) count(r *Record, sign int) {
	t.Records += sign
	t.Messages += sign * int(r.Messages)
	t.Bytes += sign * int(r.Size)
	if r.Is(Blocking) {
		t.Blocking += sign
	}
	if r.Is(Keyless) {
		t.Keyless += sign
	}
	if r.Is(Inline) {
		t.Inline += sign
	}
	if r.Is(Callback) {
		t.Callbacks += sign
	}
	if r.Is(Unheard) {
		t.Unheard += sign
	}
	if r.Step != nil {
		t.Steps += sign
	}
}
