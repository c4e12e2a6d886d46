package producer

import (
	"context"
)

// Future is the outcome of [Producer.SendFuture], once there is one. It is safe
// for concurrent use.
type Future struct {
	engine   *engine
	envelope *envelope // the engine's to read; nil once the outcome is set
	watch    *watch    // of a blocking call, whose caller reports it
	done     chan struct{}
	outcome  outcome
}

func (p *Producer) newFuture(v *envelope) *Future {
	v.future = &Future{engine: p.engine, envelope: v, done: make(chan struct{})}
	return v.future
}

// borrowFuture is newFuture for a caller that waits once, and then puts it into
// p.futures. Allocating one took a tenth of the time of a blocking send.
func (p *Producer) borrowFuture(v *envelope) *Future {
	f, _ := p.futures.Get().(*Future)
	if f == nil {
		f = &Future{engine: p.engine, done: make(chan struct{}, 1)}
	}
	v.future, f.envelope = f, v
	return f
}

// signal ends the wait for f. The channel of a borrowed one must stay open.
func (f *Future) signal() {
	if borrowed := cap(f.done) > 0; borrowed {
		f.done <- struct{}{}
		return
	}
	close(f.done)
}

// Done returns a channel that is closed when the outcome is known.
func (f *Future) Done() <-chan struct{} { return f.done }

// Wait returns what [Producer.Send] would have, and may be called again. If ctx
// ends first it returns ctx's error, and the message goes on.
func (f *Future) Wait(ctx context.Context) (Result, error) {
	if err := waitFor(ctx, f.done); err != nil {
		return Result{}, err
	}
	return f.outcome.result, f.outcome.err
}

// Cancel withdraws the message and returns true if it has not yet been handed to
// a connection. It then never is, and its error is a [context.Canceled].
// Otherwise Cancel changes nothing.
func (f *Future) Cancel() (withdrawn bool) {
	f.engine.ask(func() {
		if v := f.envelope; v != nil && v.attempts == 0 {
			f.engine.fail(v, context.Canceled)
			withdrawn = true
		}
	})
	if withdrawn {
		<-f.done
	}
	return withdrawn
}

// await is the wait of a blocking call, whose context takes the message with it.
func (f *Future) await(ctx context.Context) {
	if err := waitFor(ctx, f.done); err != nil {
		f.end(func(v *envelope) { f.engine.interrupt(v, err) })
	}
}

// end has the engine finish the message with how, unless it has finished.
func (f *Future) end(how func(*envelope)) {
	f.engine.inbox.post(func() {
		if f.envelope != nil {
			how(f.envelope)
		}
	})
	<-f.done
}

// conclude gives the outcome of a blocking call to its hooks and its caller.
func (f *Future) conclude() (Result, error) {
	f.watch.end(f.outcome.result, f.outcome.err)
	return f.outcome.result, f.outcome.err
}

// waitFor returns nil once done is closed, even if ctx has ended too.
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
