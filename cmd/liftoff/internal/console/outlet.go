package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

// stopGrace is how long a write may take once the program has been told to stop.
const stopGrace = time.Second

// ErrBlocked reports output that nobody read after the program was told to stop.
var ErrBlocked = fmt.Errorf("the output is blocked: %w", context.Canceled)

// outlet writes on a goroutine of its own, since a write to a full pipe cannot be
// cancelled. One goroutine at a time uses it.
type outlet struct {
	file    io.Writer
	stop    <-chan struct{}
	blocked bool // a write was given up, and may still be under way
}

func (o *outlet) Write(data []byte) (int, error) {
	if o.blocked {
		return 0, ErrBlocked
	}
	var (
		n    int
		err  error
		done = make(chan struct{})
	)
	go func(data []byte) {
		n, err = o.file.Write(data)
		close(done)
	}(bytes.Clone(data))
	select {
	case <-done:
		return n, err
	case <-o.stop:
	}
	select {
	case <-done:
		return n, err
	case <-time.After(stopGrace):
		o.blocked = true
		return 0, ErrBlocked
	}
}
