package main

import (
	"errors"
	"strings"

	"github.com/liftoff/liftoff/producer"
)

type recallCommand struct {
	Handle string `arg:"" help:"The handle that send gave for the message."`

	JSON bool `name:"json" help:"Print the outcome as JSON."`

	Connection connection `embed:"" group:"connection"`
}

func (*recallCommand) Help() string {
	return `It withdraws a message that was sent with --delay or --deliver-at and is not yet due. It may safely be repeated.

Examples:

	liftoff recall djEgb3JkZXJzIGJyb2tlci1hIDE4OTYwODA0MDAwMDEgQS0xNw==`
}

type recallJSON struct {
	Handle string `json:"recall_handle"`
	Status string `json:"status"`
}

func (c *recallCommand) Run(p *process) error {
	client, err := c.Connection.newProducer()
	if err != nil {
		return err
	}
	defer client.Close(p.abort)
	handle := strings.TrimSpace(c.Handle)
	switch err := client.Recall(p.stop, handle); {
	case errors.Is(err, producer.ErrInvalidMessage):
		return usageError{err}
	case err != nil:
		return ifUnsupported(err, "Brokers have recall from 5.3.2, once recallMessageEnable is set.")
	case c.JSON:
		return p.JSON(recallJSON{Handle: handle, Status: "recalled"})
	default:
		p.Notef("Recalled.")
		return nil
	}
}
