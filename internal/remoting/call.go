package remoting

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// call is a request that awaits its response. Whoever takes it out of
// Conn.calls completes it, so it is answered once and the permit returns once.
type call struct {
	answerer interface{ Answered(*Frame, error) }
	timer    *time.Timer // nil when its sender keeps the time
	end      int64       // where its frame ends in the outgoing stream
}

type answeredFunc func(*Frame, error)

func (f answeredFunc) Answered(response *Frame, err error) { f(response, err) }

// Call sends request and waits for its response until ctx ends. Like the other
// calls, it sets the request's language, version, opaque and flag, and keeps no
// reference to the request or its body.
func (c *Conn) Call(ctx context.Context, request *Frame) (*Frame, error) {
	if err := ctx.Err(); err != nil {
		return nil, notSent(err)
	}
	var (
		response *Frame
		failure  error
		answered = make(chan struct{})
	)
	err := c.CallAsync(ctx, request, 0, func(f *Frame, err error) {
		response, failure = f, err
		close(answered)
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-answered:
	case <-ctx.Done():
		c.complete(request.Opaque, nil, ctx.Err())
		<-answered
	}
	return response, failure
}

// CallAsync queues request, and either returns an [ErrNotSent] or calls done
// exactly once: with the response, with the connection's end, or with
// [ErrTimeout] after a timeout above zero. done must not block.
//
// ctx bounds only the wait for a permit and for room to write. Given a context
// that has ended, CallAsync queues the request if it can without waiting.
func (c *Conn) CallAsync(ctx context.Context, request *Frame, timeout time.Duration, done func(*Frame, error)) error {
	if err := c.lockWhen(ctx, c.admitsCall); err != nil {
		return notSent(err)
	}
	defer c.mu.Unlock()
	if err := c.queueRequest(request, 0); err != nil {
		return notSent(err)
	}
	opaque, pending := request.Opaque, call{answerer: answeredFunc(done), end: c.out.accepted}
	if timeout > 0 {
		pending.timer = time.AfterFunc(timeout, func() { c.complete(opaque, nil, ErrTimeout) })
	}
	c.calls[opaque] = pending
	return nil
}

// Oneway queues a request that gets no response, treating ctx as
// [Conn.CallAsync] does. If it returns nil and written is not nil, written is
// called exactly once, when the frame has left or never will. It must not block.
func (c *Conn) Oneway(ctx context.Context, request *Frame, written func(error)) error {
	if err := c.lockWhen(ctx, c.admitsOneway); err != nil {
		return notSent(err)
	}
	defer c.mu.Unlock()
	if err := c.queueRequest(request, FlagOneway); err != nil {
		return notSent(err)
	}
	c.out.marks = append(c.out.marks, mark{witness: writtenFunc(written), end: c.out.accepted, oneway: true})
	c.out.oneways++
	return nil
}

func (c *Conn) admitsCall() bool   { return len(c.calls) < c.config.MaxCalls && !c.out.full() }
func (c *Conn) admitsOneway() bool { return c.out.oneways < c.config.MaxOneway && !c.out.full() }

func (c *Conn) queueRequest(request *Frame, flag int32) error {
	c.number(request, flag)
	return c.queue(request)
}

// number completes the header of a request, under c.mu.
func (c *Conn) number(request *Frame, flag int32) {
	c.opaque++
	for c.calls[c.opaque].answerer != nil { // the counter has come round to a call still pending
		c.opaque++
	}
	request.Language, request.Version, request.Opaque, request.Flag = c.config.Language, c.config.Version, c.opaque, flag
}

// complete ends a call. A late or unknown response finds none and is dropped.
func (c *Conn) complete(opaque int32, response *Frame, err error) {
	if pending, ok := c.take(opaque); ok {
		pending.finish(response, err)
	}
}

func (c *Conn) take(opaque int32) (pending call, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, ok = c.calls[opaque]
	delete(c.calls, opaque)
	c.madeRoom()
	return pending, ok
}

func (p call) finish(response *Frame, err error) {
	if p.timer != nil {
		p.timer.Stop()
	}
	p.answerer.Answered(response, err)
}

// failPending runs after the writer has stopped, when it is known which frames
// never left.
func (c *Conn) failPending() {
	c.mu.Lock()
	calls, out := c.calls, c.out
	c.calls, c.out = nil, outbox{}
	c.mu.Unlock()

	failure := func(end int64) error {
		if end > out.written {
			return notSent(context.Cause(c.ctx))
		}
		return context.Cause(c.ctx)
	}
	for _, m := range out.marks {
		m.witness.Written(failure(m.end))
	}
	// In the order sent, so that a sender that retries them keeps that order.
	for _, pending := range slices.SortedFunc(maps.Values(calls), func(a, b call) int { return cmp.Compare(a.end, b.end) }) {
		pending.finish(nil, failure(pending.end))
	}
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }
