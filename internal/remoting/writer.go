package remoting

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"
)

const (
	// writeRoom is how much may be queued before requests wait. Below it, a
	// frame of any legal size is admitted.
	writeRoom = 1 << 20
	// maxQueued bounds responses, which never wait.
	maxQueued = 4 * MaxFrameSize
	// keptBuffer is the largest write buffer that is used again.
	keptBuffer = 2 * writeRoom
	// writeChunk is the most that one write is given. A stall is judged by it,
	// and netpoll does not say how much of a failed write has left.
	writeChunk = 256 << 10
	// writeStall is how long one write may take before the peer counts as gone.
	writeStall = time.Minute
)

var errStalled = errors.New("the peer has stopped reading")

// outbox holds the frames that wait for a connection's writer.
type outbox struct {
	buffer   []byte
	frames   int      // in buffer
	oneway   []oneway // not yet written, in stream order
	accepted int64    // bytes ever queued
	written  int64    // bytes that have left, or may have
	wake     chan struct{}
}

func (o *outbox) full() bool { return len(o.buffer) >= writeRoom }

type oneway struct {
	written func(error)
	end     int64 // where its frame ends in the outgoing stream
}

func (o oneway) report(err error) {
	if o.written != nil {
		o.written(err)
	}
}

// queue appends f for the writer, under c.mu.
func (c *Conn) queue(f *Frame) error {
	f.Language, f.Version = c.config.Language, c.config.Version
	buffer, err := f.Append(c.out.buffer)
	if err != nil {
		return err
	}
	c.out.accepted += int64(len(buffer) - len(c.out.buffer))
	c.out.buffer = buffer
	c.out.frames++
	select {
	case c.out.wake <- struct{}{}:
	default:
	}
	return nil
}

// respond queues a response. It fails only if f is too large.
func (c *Conn) respond(f *Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.out.buffer) > maxQueued {
		c.abort(errStalled)
	}
	if c.ctx.Err() != nil {
		return nil // nobody is left to answer
	}
	return c.queue(f)
}

// writeLoop writes whatever has gathered, so that a lone frame leaves at once
// and concurrent ones share a system call.
func (c *Conn) writeLoop() error {
	stall := time.AfterFunc(writeStall, func() { c.abort(errStalled) })
	defer stall.Stop()
	var (
		data   []byte
		frames int
	)
	for {
		stall.Stop()
		select {
		case <-c.out.wake:
		case <-c.ctx.Done():
			return nil
		}
		if frames > 1 {
			runtime.Gosched() // under load, more frames are about to be queued
		}
		if data, frames = c.takeQueued(data); frames == 0 {
			continue
		}
		for chunk := range slices.Chunk(data, writeChunk) {
			if c.ctx.Err() != nil {
				return context.Cause(c.ctx)
			}
			stall.Reset(writeStall)
			if err := c.wrote(c.socket.write(chunk)); err != nil {
				return err
			}
		}
		if cap(data) > keptBuffer {
			data = nil
		}
	}
}

// takeQueued swaps the queued frames for a spare buffer.
func (c *Conn) takeQueued(spare []byte) (data []byte, frames int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, frames = c.out.buffer, c.out.frames
	c.out.buffer, c.out.frames = spare[:0], 0
	c.madeRoom()
	return data, frames
}

// wrote records a write, reports the oneway frames in it, and returns err.
func (c *Conn) wrote(n int, err error) error {
	c.mu.Lock()
	c.out.written += int64(n)
	count := 0
	for err == nil && count < len(c.out.oneway) && c.out.oneway[count].end <= c.out.written {
		count++
	}
	gone := c.out.oneway[:count]
	c.out.oneway = c.out.oneway[count:]
	c.madeRoom()
	c.mu.Unlock()

	for _, frame := range gone {
		frame.report(nil)
	}
	clear(gone)
	return err
}
