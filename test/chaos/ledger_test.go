package chaos_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// ledger records every message that was offered, and what its sender was told.
type ledger struct {
	mu      sync.Mutex // guards what follows, and the outcomes of every entry
	entries []*entry   // by number
	told    int        // outcomes so far
	untold  int        // failures that only Flush or Close reported
}

// entry is one message.
type entry struct {
	number         int
	mode           producer.Mode
	topic          string
	size           int
	incompressible bool
	// line names the messages that must stay in order with this one, if any. They
	// have one sender, so their numbers are in the order accepted.
	line     string
	queue    *route.Queue // that the sender chose
	sequence *producer.Sequence
	batch    []*entry // of SendBatch, this one included

	withdrawn bool // Future.Cancel returned true
	tx        producer.TxResult
	outcomes  []outcome
}

type outcome struct {
	producer.Result
	err error
	// callback is the outcome's place among all outcomes, or 0 if a call returned it.
	callback int
}

func (l *ledger) open(e *entry) *entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.number = len(l.entries)
	l.entries = append(l.entries, e)
	return e
}

func (l *ledger) returned(e *entry, result producer.Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.outcomes = append(e.outcomes, outcome{Result: result, err: err})
}

func (l *ledger) calledBack(e *entry, result producer.Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.told++
	e.outcomes = append(e.outcomes, outcome{result, err, l.told})
}

// noteUntold takes what Flush or Close returned.
func (l *ledger) noteUntold(err error) {
	var undelivered *producer.UndeliveredError
	if errors.As(err, &undelivered) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.untold += undelivered.Count
	}
}

// unanswered returns the first few entries that have no outcome.
func (l *ledger) unanswered() (found []string) {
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
func (l *ledger) find(body []byte) *entry {
	digits, _, _ := bytes.Cut(body, []byte(" "))
	number, err := strconv.Atoi(string(digits))
	if err != nil || number >= len(l.entries) || !bytes.Equal(body, l.entries[number].body()) {
		return nil
	}
	return l.entries[number]
}

func (e *entry) body() []byte {
	word := fmt.Appendf(nil, "%d ", e.number)
	body := bytes.Repeat(word, 1+e.size/len(word))
	if e.incompressible {
		_, _ = rand.NewChaCha8([32]byte{}).Read(body[len(word):])
	}
	return body
}

func (e *entry) message() *producer.Message {
	return &producer.Message{Topic: e.topic, Body: e.body(), Sequence: e.sequence}
}

func (e *entry) String() string {
	s := fmt.Sprintf("message %d (%v, %s, line %q)", e.number, e.mode, e.topic, e.line)
	for _, o := range e.outcomes {
		s += fmt.Sprintf(" told [%s/%d@%d, %d attempts, %v]", o.Queue.Broker, o.Queue.ID, o.Offset, o.Attempts, o.err)
	}
	return s
}

// acknowledged reports whether the sender was told where the message is stored.
func (e *entry) acknowledged() bool {
	err := e.outcomes[0].err
	return e.mode != producer.ModeOneway && e.mode != producer.ModeTransaction &&
		(err == nil || errors.Is(err, producer.ErrNotDurable))
}
