package feed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/producer"
)

// Status is what became of a message.
type Status string

// The statuses, as JSON output has them.
const (
	Stored     Status = "stored"
	Sent       Status = "sent"        // oneway, so nobody knows more
	NotDurable Status = "not_durable" // stored, but not confirmed on disk or by a slave
	InDoubt    Status = "in_doubt"
	NotStored  Status = "not_stored"
)

func statusOf(err error) Status {
	switch {
	case err == nil:
		return Stored
	case errors.Is(err, producer.ErrNotDurable):
		return NotDurable
	case producer.MaybeDelivered(err):
		return InDoubt
	default:
		return NotStored
	}
}

// Receipt is the outcome of one line that was handed to the producer.
type Receipt struct {
	Line   int64
	Status Status
	Result producer.Result
	Err    error
}

// LineError is the failure of one line.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Report accounts for a whole input. A failure stops the feed, so its lists are no
// longer than the window.
type Report struct {
	// Done counts the messages that were stored, durably or not, or sent oneway.
	Done                           int64
	NotDurable, InDoubt, NotStored Lines
	// UnsentFrom is the line from which on nothing was sent, or 0 if the input ended.
	UnsentFrom int64
}

func (r *Report) add(receipt Receipt) {
	switch receipt.Status {
	case Stored, Sent:
		r.Done++
	case NotDurable:
		r.Done++
		r.NotDurable = append(r.NotDurable, receipt.Line)
	case InDoubt:
		r.InDoubt = append(r.InDoubt, receipt.Line)
	case NotStored:
		r.NotStored = append(r.NotStored, receipt.Line)
	}
}

// Lines is line numbers in ascending order.
type Lines []int64

// String returns the likes of "line 3" and "lines 3-7, 9".
func (l Lines) String() string {
	if len(l) == 1 {
		return fmt.Sprintf("line %d", l[0])
	}
	var spans []string
	for len(l) > 0 {
		n := 1
		for n < len(l) && l[n] == l[n-1]+1 {
			n++
		}
		span := strconv.FormatInt(l[0], 10)
		if n > 1 {
			span += "-" + strconv.FormatInt(l[n-1], 10)
		}
		spans, l = append(spans, span), l[n:]
	}
	return "lines " + strings.Join(spans, ", ")
}
