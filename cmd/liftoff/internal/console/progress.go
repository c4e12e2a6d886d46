package console

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const redrawInterval = 250 * time.Millisecond

// Progress keeps a line of ASCII from status on standard error, if that is a
// terminal, until the returned func is first called. status runs on another
// goroutine.
func (c *Console) Progress(status func() string) (stop func()) {
	if !IsTerminal(c.errFile) {
		return func() {}
	}
	var drawing sync.WaitGroup
	stopped := make(chan struct{})
	drawing.Go(func() {
		for ticks := time.Tick(redrawInterval); ; {
			select {
			case <-ticks:
				c.draw(status())
			case <-stopped:
				c.draw("")
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}

func (c *Console) draw(line string) {
	c.errMu.Lock()
	defer c.errMu.Unlock()
	if width, _, err := term.GetSize(int(c.errFile.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)] // a line that wraps cannot be erased
	}
	c.erase()
	fmt.Fprint(c.err, line)
	c.shown = len(line)
}

// erase uses spaces, since not every Windows console knows escape sequences.
func (c *Console) erase() {
	if c.shown > 0 {
		fmt.Fprintf(c.err, "\r%s\r", strings.Repeat(" ", c.shown))
		c.shown = 0
	}
}
