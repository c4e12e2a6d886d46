// Package feed sends a stream of numbered messages in constant memory, and
// accounts for every one of them.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/liftoff/liftoff/producer"
)

// Source returns the next message or why there is none, with its line's number.
// It returns [io.EOF] after the last, and may block for ever.
type Source func() (m producer.Message, line int64, err error)

// Config says how to feed a producer.
type Config struct {
	// Producer is closed by [Run]. Its async budget should be ample, and its buffer
	// no smaller than the default.
	Producer *producer.Producer
	Source   Source
	// Window is how many messages may await their outcome.
	Window int
	Oneway bool
	// Patience is how long the oldest of them may stay the oldest. So a backlog is
	// no failure as long as it moves.
	Patience time.Duration
	// OnReceipt is told each outcome, in the order of lines. Its error stops the feed.
	OnReceipt func(Receipt) error
	// OnDrain is called if the feed is stopped with messages under way.
	OnDrain func()
}

var (
	// ErrStalled reports a message that outlasted Config.Patience.
	ErrStalled = errors.New("no broker stored it in time")
	// ErrAbandoned reports a message whose outcome the user would not wait for.
	ErrAbandoned = errors.New("interrupted")
)

// Run sends until the source ends, something fails or stop ends. Then it waits for
// the messages under way, unless abort ends. Its error tells the first failure and
// the line that could not be sent, or else why input was left unsent.
func Run(stop, abort context.Context, config Config) (Report, error) {
	reading, stopReading := context.WithCancel(stop)
	defer stopReading()
	f := newFeed(config, read(reading, config.Source))
	for f.input != nil || !f.window.empty() {
		f.step(stop, abort)
	}
	closing, cancel := context.WithTimeout(abort, config.Patience)
	defer cancel()
	if err := config.Producer.Close(closing); err != nil && config.Oneway {
		f.fail(fmt.Errorf("not every oneway message left: %w", err))
	}
	return f.report, f.failure(stop)
}

type feed struct {
	Config

	input   <-chan item // nil once nothing more is to be sent
	stopped bool
	window  *window
	stall   *time.Timer // runs for the oldest message of the window
	gaveUp  error       // why the producer was closed early
	report  Report
	// err is the first failure after a message was sent, and refusal the one before.
	err, refusal error
}

func newFeed(config Config, input <-chan item) *feed {
	return &feed{
		Config: config, input: input, window: newWindow(config.Window),
		stall: time.NewTimer(config.Patience), report: Report{UnsentFrom: 1},
	}
}

// failure returns the error of a feed that has ended. There is one whenever input
// is left, even if the messages that were given up on arrived at the last moment.
func (f *feed) failure(stop context.Context) error {
	switch {
	case f.err != nil && f.refusal != nil:
		return fmt.Errorf("%w; %w", f.err, f.refusal)
	case f.report.UnsentFrom > 0:
		return cmp.Or(f.err, f.refusal, stop.Err(), f.gaveUp)
	default:
		return f.err
	}
}

// item is one result of a [Source].
type item struct {
	message producer.Message
	line    int64
	err     error
}

// read calls source on a goroutine of its own, since a read cannot be cancelled.
func read(ctx context.Context, source Source) <-chan item {
	items := make(chan item)
	go func() {
		for next := (item{}); next.err == nil; {
			next.message, next.line, next.err = source()
			select {
			case items <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return items
}

// step waits for one event, and handles it.
func (f *feed) step(stop, abort context.Context) {
	var (
		input                     <-chan item
		stalled                   <-chan time.Time
		stopped, settled, aborted <-chan struct{}
	)
	if !f.stopped {
		stopped = stop.Done()
	}
	if !f.window.full() {
		input = f.input
	}
	if !f.window.empty() {
		settled, stalled, aborted = f.window.oldest().future.Done(), f.stall.C, abort.Done()
	}
	select {
	case <-settled: // first, so that nothing is sent after a failure that is known
		f.settleOldest()
		return
	default:
	}
	select {
	case next := <-input:
		f.accept(stop, next)
	case <-settled:
		f.settleOldest()
	case <-stopped:
		f.drain()
	case <-stalled:
		f.giveUp(ErrStalled)
	case <-aborted:
		f.giveUp(ErrAbandoned)
	}
}

func (f *feed) accept(stop context.Context, next item) {
	switch {
	case stop.Err() != nil: // the same Ctrl-C may have cut the input short, in mid-line
		f.drain()
	case errors.Is(next.err, io.EOF):
		f.input, f.report.UnsentFrom = nil, 0
	case next.err != nil:
		f.refuse(next.line, next.err)
	default:
		if err := f.send(context.WithoutCancel(stop), next); err != nil {
			f.refuse(next.line, err)
		} else {
			f.report.UnsentFrom = next.line + 1
		}
	}
}

func (f *feed) send(ctx context.Context, next item) error {
	if f.Oneway {
		err := f.Producer.SendOneway(ctx, &next.message)
		if err == nil {
			f.record(Receipt{Line: next.line, Status: Sent})
		}
		return err
	}
	if f.window.empty() {
		f.stall.Reset(f.Patience)
	}
	return f.window.send(ctx, f.Producer, next.line, &next.message)
}

func (f *feed) drain() {
	if f.input, f.stopped = nil, true; !f.window.empty() {
		f.OnDrain()
	}
}

// refuse ends the input at a line that could not be sent.
func (f *feed) refuse(line int64, err error) {
	f.input, f.report.UnsentFrom, f.refusal = nil, line, &LineError{Line: line, Err: err}
}

func (f *feed) settleOldest() {
	oldest := f.window.pop()
	result, err := oldest.future.Wait(context.Background())
	receipt := Receipt{Line: oldest.line, Status: statusOf(err), Result: result, Err: f.explain(err)}
	if err != nil {
		f.fail(&LineError{Line: oldest.line, Err: receipt.Err})
	}
	f.record(receipt)
	f.stall.Reset(f.Patience)
}

func (f *feed) record(receipt Receipt) {
	f.report.add(receipt)
	if err := f.OnReceipt(receipt); err != nil {
		f.fail(err)
	}
}

// giveUp ends every message under way, each with its own error.
func (f *feed) giveUp(reason error) {
	f.input, f.gaveUp = nil, reason
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = f.Producer.Close(ended) // the futures tell what became of each
	for !f.window.empty() {
		f.settleOldest()
	}
}

// explain puts the reason for closing the producer in place of the fact.
func (f *feed) explain(err error) error {
	var failure *producer.SendError
	if !errors.As(err, &failure) || !errors.Is(failure.Err, producer.ErrClosed) {
		return err
	}
	explained := *failure
	explained.Err = f.gaveUp
	return &explained
}

func (f *feed) fail(err error) {
	f.input = nil
	if f.err == nil {
		f.err = err
	}
}
