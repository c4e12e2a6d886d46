package producer

import (
	"context"
	"errors"
	"fmt"

	"github.com/liftoff/liftoff/producer/internal/batch"
	"github.com/liftoff/liftoff/producer/internal/buffer"
)

// resultOf returns the result of the message that was at index in its request.
func resultOf(id string, index int, o *batch.Outcome) Result {
	result := Result{ID: id, Attempts: o.Attempts, RecallHandle: o.RecallHandle}
	switch {
	case o.Stored:
		result.Queue, result.OffsetID, result.Offset = o.Queue, o.OffsetID(index), -1
		if o.Placed {
			result.Offset = o.Offset + int64(index)
		}
	case o.Err == nil: // A oneway message has left, or a request has had its reply.
		result.Queue, result.Offset = o.Queue, -1
	}
	return result
}

// errorOf returns nil, or the [*SendError] of the message r.
func errorOf(r *batch.Record, o *batch.Outcome) error {
	if o.Err == nil {
		return nil
	}
	failure := &SendError{Topic: o.Topic, Elapsed: o.At - r.Start, Err: o.Err, MaybeDelivered: o.Stored || len(o.InDoubt) > 0}
	failure.brokeSequence = r.Step != nil && !o.Stored
	for _, a := range o.History {
		failure.Attempts = append(failure.Attempts, Attempt{Broker: a.Broker, Addr: a.Addr, Err: a.Err})
	}
	interrupted := errors.Is(o.Err, context.DeadlineExceeded) || errors.Is(o.Err, context.Canceled) || errors.Is(o.Err, ErrClosed)
	if interrupted && !failure.MaybeDelivered && r.Step.AfterGap() { // It could not have been sent anyway.
		failure.Err = fmt.Errorf("%w: %w", o.Err, ErrOrderBroken)
	}
	return failure
}

// callback is the recipient of an async message that nothing watches.
type callback func(Result, error)

func (done callback) Report(r *batch.Record, index int, o *batch.Outcome) {
	done(resultOf(r.ID, index, o), errorOf(r, o))
}

// losses is the recipient of the failures that nobody else is told of.
type losses struct{ buffer.Losses }

func (l *losses) Report(r *batch.Record, _ int, o *batch.Outcome) { l.Add(errorOf(r, o)) }

// after returns wait's error, or else an [*UndeliveredError] if there have been losses.
func (l *losses) after(wait func() error) error {
	loss, err := l.During(wait)
	if loss.Count > 0 {
		return &UndeliveredError{Count: loss.Count, First: loss.First}
	}
	return err
}
