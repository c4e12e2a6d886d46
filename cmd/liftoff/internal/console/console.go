// Package console writes a command's output: data to standard output, and notes
// and progress to standard error. Nothing it writes can drive a terminal.
package console

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"
)

// flushDelay is how long data may wait for more to share its system call.
const flushDelay = 10 * time.Millisecond

// Console is standard output and standard error. It is safe for concurrent use.
// Once a write of data has failed, every later one returns that error.
type Console struct {
	outIsTerminal bool

	outMu    sync.Mutex // guards out and flushDue
	out      *bufio.Writer
	flushDue bool

	errFile *os.File   // only to learn of the terminal
	errMu   sync.Mutex // guards err and shown
	err     *outlet
	shown   int // the width of the progress line on the screen
}

// New returns a console on the given files. Flush it before the program exits.
// Once stop has ended, a file that takes nothing for a second is given up, and writes
// of data to it return [ErrBlocked].
func New(stop context.Context, stdout, stderr *os.File) *Console {
	return &Console{
		outIsTerminal: IsTerminal(stdout), out: bufio.NewWriterSize(&outlet{file: stdout, stop: stop.Done()}, 64<<10),
		errFile: stderr, err: &outlet{file: stderr, stop: stop.Done()},
	}
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// OutIsTerminal reports whether data goes to a terminal.
func (c *Console) OutIsTerminal() bool { return c.outIsTerminal }

// Body writes a line of data: escaped on a terminal, and byte for byte elsewhere.
func (c *Console) Body(body []byte) error {
	if c.outIsTerminal {
		return c.Linef("%s", body)
	}
	return c.writeLine(body)
}

// Linef writes a line of data, escaped.
func (c *Console) Linef(format string, args ...any) error {
	return c.writeLine([]byte(Escape(fmt.Sprintf(format, args...))))
}

// Table writes rows of data, escaped, in aligned columns.
func (c *Console) Table(rows [][]string) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Escape(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	return c.writeLine(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
}

// JSON writes value as one line of data.
func (c *Console) JSON(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return c.writeLine(escapeJSON(bytes.TrimSuffix(line.Bytes(), []byte("\n"))))
}

func (c *Console) writeLine(line []byte) error {
	c.outMu.Lock()
	defer c.outMu.Unlock()
	if !c.flushDue {
		c.flushDue = true
		time.AfterFunc(flushDelay, func() { _ = c.Flush() }) // the next write returns its error
	}
	_, _ = c.out.Write(line) // and so does the next line
	return c.out.WriteByte('\n')
}

// Flush writes the data that is still buffered.
func (c *Console) Flush() error {
	c.outMu.Lock()
	defer c.outMu.Unlock()
	c.flushDue = false
	return c.out.Flush()
}

// Notef writes a line for the user, escaped, to standard error.
func (c *Console) Notef(format string, args ...any) {
	if c.outIsTerminal {
		_ = c.Flush() // keeps the screen in order; the next write returns its error
	}
	c.errMu.Lock()
	defer c.errMu.Unlock()
	c.erase()
	fmt.Fprintln(c.err, Escape(fmt.Sprintf(format, args...)))
}
