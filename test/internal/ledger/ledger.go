// Package ledger records what each send was told, and checks that against what
// the brokers hold.
package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// Ledger records every message that was offered, and what its sender was told.
// It is safe for concurrent use, and its zero value is empty.
type Ledger struct {
	mu      sync.Mutex // guards what follows, and the outcomes of every entry
	entries []*Entry   // by number
	told    int        // outcomes so far
	untold  int        // failures that only Flush or Close reported
	removed []route.Queue
}

// Entry is one message.
type Entry struct {
	Mode           producer.Mode
	Topic          string
	Size           int
	Incompressible bool
	// Line names the messages that must stay in order with this one, if any. They
	// have one sender, so their numbers are in the order accepted.
	Line     string
	Key      string
	Queue    *route.Queue // that the sender chose
	Sequence *producer.Sequence
	Batch    []*Entry // of SendBatch, this one included

	OfferedAt time.Time     // set by Open
	Timeout   time.Duration // the message's own
	Hurried   bool          // its call's context ends sooner than any budget

	Withdrawn bool // Future.Cancel returned true
	Tx        producer.TxResult

	number   int
	outcomes []Outcome
}

// Outcome is what a sender was told, and when.
type Outcome struct {
	producer.Result
	Err error
	At  time.Time
	// callback is the outcome's place among all outcomes, or 0 if a call returned it.
	callback int
}

// Open records a message that is about to be offered, and returns e.
func (l *Ledger) Open(e *Entry) *Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.number, e.OfferedAt = len(l.entries), time.Now()
	l.entries = append(l.entries, e)
	return e
}

// Returned records an outcome that a call returned.
func (l *Ledger) Returned(e *Entry, result producer.Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.outcomes = append(e.outcomes, Outcome{Result: result, Err: err, At: time.Now()})
}

// CalledBack records an outcome that a callback got.
func (l *Ledger) CalledBack(e *Entry, result producer.Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.told++
	e.outcomes = append(e.outcomes, Outcome{result, err, time.Now(), l.told})
}

// NoteUntold takes what Flush or Close returned. Flushes must not overlap, since
// each would report the same failures.
func (l *Ledger) NoteUntold(err error) {
	var undelivered *producer.UndeliveredError
	if errors.As(err, &undelivered) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.untold += undelivered.Count
	}
}

// NoteRemoved records that a topic has lost a queue, which a key may then leave
// with a copy in doubt behind it.
func (l *Ledger) NoteRemoved(q route.Queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removed = append(l.removed, q)
}

// Entries returns the entries in the order offered.
func (l *Ledger) Entries() []*Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// Unanswered describes the first few entries that have no outcome.
func (l *Ledger) Unanswered() (found []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if len(e.outcomes) == 0 && len(found) < 10 {
			found = append(found, e.String())
		}
	}
	return found
}

// find returns the entry of a stored body, or nil if no such body was sent.
func (l *Ledger) find(body []byte) *Entry {
	digits, _, _ := bytes.Cut(body, []byte(" "))
	number, err := strconv.Atoi(string(digits))
	if err != nil || number >= len(l.entries) || !bytes.Equal(body, l.entries[number].body()) {
		return nil
	}
	return l.entries[number]
}

func (e *Entry) body() []byte {
	word := fmt.Appendf(nil, "%d ", e.number)
	body := bytes.Repeat(word, 1+e.Size/len(word))
	if e.Incompressible {
		_, _ = rand.NewChaCha8([32]byte{}).Read(body[len(word):])
	}
	return body
}

// Message returns the message of an open entry, whose body names the entry.
func (e *Entry) Message() *producer.Message {
	return &producer.Message{Topic: e.Topic, Body: e.body(), ShardingKey: e.Key, Queue: e.Queue, Sequence: e.Sequence, Timeout: e.Timeout}
}

// Outcome returns the one outcome of an entry that has passed an audit.
func (e *Entry) Outcome() Outcome { return e.outcomes[0] }

func (e *Entry) String() string {
	s := fmt.Sprintf("message %d (%v, %s, line %q)", e.number, e.Mode, e.Topic, e.Line)
	for _, o := range e.outcomes {
		s += fmt.Sprintf(" told after %v [%s/%d@%d, %d attempts, %v]", o.At.Sub(e.OfferedAt), o.Queue.Broker, o.Queue.ID, o.Offset, o.Attempts, o.Err)
	}
	return s
}

// acknowledged reports whether the sender was told where the message is stored.
func (e *Entry) acknowledged() bool {
	err := e.Outcome().Err
	return e.Mode != producer.ModeOneway && e.Mode != producer.ModeTransaction &&
		(err == nil || errors.Is(err, producer.ErrNotDurable))
}
