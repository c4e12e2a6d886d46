package child

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// A Dialog is a process that reads JSON lines on its standard input and writes them on its
// standard output.
type Dialog struct {
	*Process
	stdin, stdout *os.File
	decoder       *json.Decoder
	sending       sync.Mutex // keeps lines whole
}

// StartDialog starts cmd as [Start] does, and takes over its standard input and output.
func StartDialog(cmd *exec.Cmd) (*Dialog, error) {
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
	return &Dialog{Process: process, stdin: stdin, stdout: stdout, decoder: json.NewDecoder(stdout)}, nil
}

// Send writes v as one line. It is safe for concurrent use.
func (d *Dialog) Send(v any) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	return json.NewEncoder(d.stdin).Encode(v)
}

// Receive waits for the next line and decodes it into v. Only one goroutine may call it at a time.
func (d *Dialog) Receive(v any) error {
	if err := d.decoder.Decode(v); err != nil {
		return fmt.Errorf("read from %s: %w", d.cmd.Path, err)
	}
	return nil
}

// Close kills the process, which makes a waiting Receive fail.
func (d *Dialog) Close() {
	d.Kill()
	d.stdin.Close()
	d.stdout.Close()
}
