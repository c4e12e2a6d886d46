package child

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// A Dialog is a process that reads an In from each line of its standard input and writes an Out
// on each line of its standard output, both in JSON.
type Dialog[In, Out any] struct {
	*Process
	stdin, stdout *os.File
	decoder       *json.Decoder
	sending       sync.Mutex // keeps lines whole
}

// StartDialog starts cmd as [Start] does, and takes over its standard input and output.
func StartDialog[In, Out any](cmd *exec.Cmd) (*Dialog[In, Out], error) {
	// Unlike those of exec.Cmd, these pipes stay readable after the process has ended.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer childOut.Close()

	cmd.Stdin, cmd.Stdout = childIn, childOut
	process, err := Start(cmd)
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	return &Dialog[In, Out]{Process: process, stdin: stdin, stdout: stdout, decoder: json.NewDecoder(stdout)}, nil
}

// Send writes v as one line. It is safe for concurrent use.
func (d *Dialog[In, Out]) Send(v In) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	return json.NewEncoder(d.stdin).Encode(v)
}

// Receive waits for the next line. Only one goroutine may call it at a time.
func (d *Dialog[In, Out]) Receive() (Out, error) {
	var v Out
	if err := d.decoder.Decode(&v); err != nil {
		return v, fmt.Errorf("read from %s: %w", d.cmd.Path, err)
	}
	return v, nil
}

// Close kills the process, which makes a waiting Receive fail.
func (d *Dialog[In, Out]) Close() {
	d.Kill()
	d.stdin.Close()
	d.stdout.Close()
}
