package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/feed"
)

// receipts tells the user what send has done.
type receipts struct {
	*process

	json, single, oneway bool
	// firstNote, unless empty, is said when the first message has gone.
	firstNote string
	done      atomic.Int64
}

type receiptJSON struct {
	Line   int64       `json:"line"`
	Status feed.Status `json:"status"`
	ID     string      `json:"id,omitempty"`
	*placeJSON
	RecallHandle string `json:"recall_handle,omitempty"`
	Error        string `json:"error,omitempty"`
}

type placeJSON struct {
	Broker string `json:"broker"`
	Queue  int    `json:"queue"`
	Offset int64  `json:"offset"`
}

func (r *receipts) print(receipt feed.Receipt) error {
	result := receipt.Result
	if receipt.Err == nil && r.done.Add(1) == 1 && r.firstNote != "" {
		r.Notef("%s", r.firstNote)
	}
	switch {
	case result.RecallHandle == "" || r.json:
	case r.single:
		r.Notef("Recall handle: %s", result.RecallHandle)
	default:
		r.Notef("Recall handle of line %d: %s", receipt.Line, result.RecallHandle)
	}
	switch {
	case r.json:
		line := receiptJSON{Line: receipt.Line, Status: receipt.Status, ID: result.ID, RecallHandle: result.RecallHandle}
		if receipt.Status == feed.Stored || receipt.Status == feed.NotDurable {
			line.placeJSON = &placeJSON{Broker: result.Queue.Broker, Queue: result.Queue.ID, Offset: result.Offset}
		}
		if receipt.Err != nil {
			line.Error = receipt.Err.Error()
		}
		return r.JSON(line)
	case r.single && receipt.Status == feed.Stored:
		return r.Linef("%s", result.ID)
	default:
		return nil
	}
}

func (r *receipts) progress(start time.Time) func() string {
	return func() string {
		done := r.done.Load()
		return fmt.Sprintf("%s, %.0f/s", r.tally(done), float64(done)/time.Since(start).Seconds())
	}
}

func (r *receipts) tally(done int64) string {
	if r.oneway {
		return counted(done, "message") + " sent oneway"
	}
	return counted(done, "message") + " stored"
}

// summarize accounts for every line, and returns the error to end with.
func (r *receipts) summarize(report feed.Report, err error) error {
	r.Notef("%s.", r.tally(report.Done))
	list := func(fate string, lines feed.Lines) {
		if len(lines) > 0 && r.single {
			r.Notef("%s: the message.", fate)
		} else if len(lines) > 0 {
			r.Notef("%s: %v.", fate, lines)
		}
	}
	list("Stored, but not confirmed durable", report.NotDurable)
	list("Perhaps stored", report.InDoubt)
	list("Not stored", report.NotStored)
	var failure *feed.LineError
	switch {
	case r.single && errors.As(err, &failure):
		return failure.Err
	case r.single && report.Done == 1 && (errors.Is(err, context.Canceled) || errors.Is(err, feed.ErrStalled)):
		return nil // a signal or the time-out came too late to matter
	case !r.single && report.UnsentFrom > 0:
		r.Notef("Not sent: line %d and all after it.", report.UnsentFrom)
	}
	return err
}
