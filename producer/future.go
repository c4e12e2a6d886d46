package producer

import (
	"context"
	"sync"

	"github.com/liftoff/liftoff/producer/internal/batch"
	"github.com/liftoff/liftoff/producer/internal/engine"
)

// Future is the outcome of [Producer.SendFuture], once there is one. It is safe
// for concurrent use.
type Future struct {
	engine *engine.Engine // nil in one from NewFuture
	ticket engine.Ticket
	result Result
	err    error
}

// NewFuture returns a future for a mock of [Producer.SendFuture], and the func that
// gives it its outcome. Only the first call of complete counts, from any goroutine.
// The future's Cancel always returns false.
func NewFuture() (f *Future, complete func(Result, error)) {
	f = new(Future)
	f.ticket.Init()
	var once sync.Once
	return f, func(result Result, err error) {
		once.Do(func() {
			f.result, f.err = result, err
			f.ticket.Report(&batch.Record{}, 0, &batch.Outcome{})
		})
	}
}

func (p *Producer) newFuture(d *draft) *Future {
	f, w := &Future{engine: p.engine}, d.watch
	f.ticket.Init()
	f.ticket.OnDone = func() {
		if f.result, f.err = outcomeOf(&f.ticket); w != nil {
			w.stop(f.result, f.err, &f.ticket.Outcome)
			p.observer.post(w.report)
		}
	}
	d.follow(&f.ticket)
	return f
}

// Done returns a channel that is closed when the outcome is known.
func (f *Future) Done() <-chan struct{} { return f.ticket.Done() }

// Wait returns what [Producer.Send] would have, and may be called again. If ctx
// ends first it returns ctx's error, and the message goes on.
func (f *Future) Wait(ctx context.Context) (Result, error) {
	if err := waitFor(ctx, f.Done()); err != nil {
		return Result{}, err
	}
	return f.result, f.err
}

// Cancel withdraws the message and returns true if it has not yet been handed to
// a connection. It then never is, and its error is a [context.Canceled].
// Otherwise Cancel changes nothing.
func (f *Future) Cancel() (withdrawn bool) { return f.engine != nil && f.engine.Cancel(&f.ticket) }

// waitFor returns nil once done has fired, even if ctx has ended too.
func waitFor(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	default:
		return ctx.Err()
	}
}
