package producer

import (
	"context"
	"fmt"
	"time"
)

const (
	// closeGrace is how long Close waits, once its context has ended, for the
	// user's callbacks and hooks to return.
	closeGrace = time.Second
	// farewell is how long a broker may take to confirm that we have left.
	farewell = 250 * time.Millisecond
)

// Flush waits until every message accepted before it has its outcome, and its
// callback has returned. It returns ctx's error if that ends first, or else an
// [*UndeliveredError] if messages have failed that nobody was told of.
func (p *Producer) Flush(ctx context.Context) error {
	if err := waitFor(ctx, p.engine.inbox.flush()); err != nil {
		return err
	}
	return p.engine.lost.take()
}

// Close refuses new messages, waits as Flush does and for transactions and requests
// in progress, and releases every socket and goroutine. If ctx ends first, what is
// left fails with [ErrClosed], and callbacks get one more second to report it.
//
// It returns ctx's error, an [*UndeliveredError], or both. It is safe beside
// sends, and later calls return what the first did.
func (p *Producer) Close(ctx context.Context) error {
	if !p.closeCalled.Swap(true) {
		p.closeErr = p.shutDown(ctx)
		close(p.closed)
	}
	if err := waitFor(ctx, p.closed); err != nil {
		return err
	}
	return p.closeErr
}

func (p *Producer) shutDown(ctx context.Context) error {
	grace, cancel := outlast(ctx, closeGrace)
	defer cancel()

	err := p.drain(ctx, grace)
	p.tracer.close(ctx)
	p.registrar.leave(ctx, p.farewellPatience())
	p.engine.stop()
	p.cluster.close()
	close(p.quiet)
	helpersDone := make(chan struct{})
	go func() {
		p.helpers.Wait()
		close(helpersDone)
	}()
	_ = waitFor(grace, helpersDone) // a hook that never returns is the user's to end

	switch lost := p.engine.lost.take(); {
	case lost == nil:
		return err
	case err == nil:
		return lost
	default:
		return fmt.Errorf("%w; %w", err, lost)
	}
}

func (p *Producer) drain(ctx, grace context.Context) error {
	defer p.die()
	e := p.engine
	e.inbox.refuse()
	p.beginClosing()
	drained := e.inbox.flush()
	if err := waitFor(ctx, drained); err != nil {
		e.ask(func() {
			for v := range e.live.all() {
				e.interrupt(v, ErrClosed)
			}
		})
		p.die()
		_ = waitFor(grace, drained)
		return err
	}
	if p.dialogs.TryAcquire(allDialogs) {
		return nil
	}
	return p.dialogs.Acquire(ctx, allDialogs)
}

// farewellPatience is longer after oneway messages. Only an answer to a later
// request shows that a broker has read them, and closing sooner could lose them.
func (p *Producer) farewellPatience() (patience time.Duration) {
	p.engine.ask(func() {
		if patience = farewell; p.engine.sentOneway {
			patience = max(farewell, p.config.timeout)
		}
	})
	return patience
}

// outlast returns a context that ends some time after ctx.
func outlast(ctx context.Context, by time.Duration) (context.Context, func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}
