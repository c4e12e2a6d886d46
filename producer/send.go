package producer

import (
	"context"
	"time"
)

// Send returns once a broker has stored m, or with a [*SendError] when its budget
// or ctx ends or it is refused for good. If it returns early, what was not yet
// handed to a connection is never sent.
func (p *Producer) Send(ctx context.Context, m *Message) (Result, error) {
	return p.sendAndWait(ctx, m, ModeSync)
}

// SendAsync either returns a [*SendError] or calls done, which may be nil, exactly
// once with what Send would have returned. It waits only for room in the buffer,
// and ctx bounds only that wait: the message outlives it.
//
// done runs on a pool of 32 goroutines, and those of messages pinned to one queue
// run one at a time, in order. It may send, and must not call Flush or Close.
// Callbacks that fall a buffer's length behind hold SendAsync up.
func (p *Producer) SendAsync(ctx context.Context, m *Message, done func(Result, error)) error {
	v := p.newEnvelope(m, ModeAsync)
	v.done = done
	return p.submit(ctx, v, m)
}

// SendFuture is [Producer.SendAsync] with a [Future] in place of a callback.
func (p *Producer) SendFuture(ctx context.Context, m *Message) (*Future, error) {
	v := p.newEnvelope(m, ModeFuture)
	f := p.newFuture(v)
	if err := p.submit(ctx, v, m); err != nil {
		return nil, err
	}
	return f, nil
}

// SendOneway returns once m is queued on a live connection, and fails over as Send
// does until then. The broker is asked for no answer, so it may drop m unnoticed,
// as a real one does when it is overloaded. [Producer.SendAsync] with a nil done
// is faster, and retries. [Producer.Flush] waits until m is written.
func (p *Producer) SendOneway(ctx context.Context, m *Message) error {
	_, err := p.sendAndWait(ctx, m, ModeOneway)
	return err
}

func (p *Producer) submit(ctx context.Context, v *envelope, m *Message) error {
	err := p.pack(ctx, v, m, nil)
	if err == nil {
		err = p.admit(ctx, v)
	}
	if err == nil {
		return nil
	}
	w := v.watch
	o := p.refuse(v, err)
	w.end(o.result, o.err)
	return o.err
}

func (p *Producer) sendAndWait(ctx context.Context, m *Message, mode Mode) (Result, error) {
	v := p.newEnvelope(m, mode)
	f := p.borrowFuture(v)
	p.launchFuture(ctx, f, p.pack(ctx, v, m, nil))
	f.await(ctx)
	if ctx.Err() == nil { // or the engine may have yet to look at f, to interrupt it
		defer p.futures.Put(f)
	}
	return f.conclude()
}

// launch starts a blocking call, or fails it if packing v gave an error.
func (p *Producer) launch(ctx context.Context, v *envelope, err error) *Future {
	f := p.newFuture(v)
	p.launchFuture(ctx, f, err)
	return f
}

func (p *Producer) launchFuture(ctx context.Context, f *Future, err error) {
	v := f.envelope
	f.watch = v.watch
	if err == nil {
		err = ctx.Err()
	}
	if err == nil && v.turn.afterGap() { // no need to wait for its turn to hear so
		err = ErrOrderBroken
	}
	if err == nil {
		err = p.admit(ctx, v)
	}
	if err != nil {
		f.envelope, f.outcome = nil, p.refuse(v, err)
		f.signal()
	}
}

// admit waits for room and gives v to the engine, unless it returns an error.
func (p *Producer) admit(ctx context.Context, v *envelope) error {
	if err := p.cluster.signer.refresh(); err != nil {
		return err
	}
	room := p.engine.room
	s := p.config.spaceFor(v)
	if !room.tryTake(s) {
		patience := p.config.timeout
		if v.mode.blocks() {
			patience = min(patience, time.Until(v.deadline()))
		}
		if err := room.await(ctx, p.closing, s, patience); err != nil {
			return err
		}
	}
	spare, ok := p.engine.inbox.accept(v)
	if !ok {
		room.free(s)
		return ErrClosed
	}
	if spare != nil {
		p.engine.envelopes.Put(spare)
	}
	return nil
}

// refuse ends an envelope that the engine never had.
func (p *Producer) refuse(v *envelope, cause error) outcome {
	o := outcome{result: Result{ID: v.id}, err: v.failure(time.Now(), cause)}
	p.refused.Add(int64(v.messages))
	v.turn.fail()
	v.reset()
	p.engine.envelopes.Put(v)
	return o
}
