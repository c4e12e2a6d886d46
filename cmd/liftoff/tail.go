package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/inspect"
	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer"
)

type tailCommand struct {
	Topic topicName `arg:"" help:"The topic to read."`

	From    string   `enum:"start,end" default:"start" help:"Begin at the topic's start, or at its end, which implies --follow."`
	Follow  bool     `short:"f" help:"Wait for new messages, and for the topic if it does not exist yet."`
	Count   *int64   `short:"n" placeholder:"N" help:"Stop after N messages."`
	Tags    []string `name:"tag" short:"t" sep:"none" placeholder:"TAG" help:"Print only messages with this tag. Repeatable, or as 'a || b'."`
	Group   string   `placeholder:"NAME" help:"The consumer group whose rights to read with, by default TOOLS_CONSUMER. It is not joined."`
	Verbose bool     `short:"v" xor:"format" help:"Print each message's time, place, id, tag, keys and properties before its body."`
	JSON    bool     `name:"json" xor:"format" help:"Print each message as a line of JSON, which 'send --json' reads."`

	Connection connection `embed:"" group:"connection"`
}

func (*tailCommand) Help() string {
	return `By default it prints the body of each message that the topic holds, oldest first, and exits. It joins no group and moves no offset.

Examples:

	liftoff tail orders
	liftoff tail orders --from end --tag paid --verbose
	liftoff tail orders --follow --count 10 --json`
}

func (c *tailCommand) Validate() error {
	if c.Count != nil && *c.Count < 1 {
		return fmt.Errorf("--count is %d, and must be at least 1", *c.Count)
	}
	if slices.Contains(c.tags(), "") {
		return errors.New("--tag has an empty tag")
	}
	if c.Group != "" {
		return protocol.CheckGroup(c.Group)
	}
	return nil
}

// tags reads the flags as a broker reads a subscription. Nil stands for every tag.
func (c *tailCommand) tags() (tags []string) {
	for _, expression := range c.Tags {
		for tag := range strings.SplitSeq(expression, "||") {
			tags = append(tags, strings.TrimSpace(tag))
		}
	}
	if slices.Contains(tags, "*") {
		return nil
	}
	return tags
}

func (c *tailCommand) following() bool { return c.Follow || c.From == "end" }

func (c *tailCommand) Run(p *process) error {
	client, err := c.Connection.newInspector()
	if err != nil {
		return err
	}
	defer client.Close()
	out := &messagePrinter{process: p, flags: c}
	err = c.read(p, out, client.Tail(inspect.TailConfig{
		Topic: string(c.Topic), Tags: c.tags(), Group: c.Group, FromEnd: c.From == "end",
		Warn: func(warning string) { p.Notef("%s", warning) },
	}))
	endless := c.following() && c.Count == nil // so a signal is its normal end
	switch {
	case errors.Is(err, inspect.ErrUnreadable):
		return advisedError{err, brokerAdvice}
	case err != nil && !errors.Is(err, errEnough) && (!endless || !errors.Is(err, context.Canceled)):
		return err
	case out.skipped > 0:
		return fmt.Errorf("skipped %s", counted(out.skipped, "message"))
	default:
		return nil
	}
}

func (c *tailCommand) read(p *process, out *messagePrinter, tail *inspect.Tail) error {
	err := tail.Open(p.stop)
	if c.following() && errors.Is(err, producer.ErrTopicNotFound) {
		p.Notef("Waiting for the topic %s to be created.", c.Topic)
		return tail.Follow(p.stop, out.print)
	}
	if err != nil {
		return err
	}
	stopProgress := func() {}
	if !p.OutIsTerminal() {
		stopProgress = p.Progress(func() string {
			return fmt.Sprintf("%s, %.0f%%", counted(out.printed.Load(), "message"), 100*tail.Progress())
		})
	}
	err = tail.Backlog(p.stop, out.print)
	stopProgress()
	if !c.following() || err != nil && !errors.Is(err, inspect.ErrUnreadable) {
		return err
	}
	p.Notef("Following %s.", c.Topic)
	return tail.Follow(p.stop, out.print)
}

// errEnough ends a tail that has printed its --count.
var errEnough = errors.New("enough messages")

type messagePrinter struct {
	*process

	flags   *tailCommand
	printed atomic.Int64
	skipped int64
}

func (o *messagePrinter) print(m *inspect.Message) error {
	body, err := m.Body()
	switch {
	case err != nil:
		o.skipped++
		o.Notef("Skipping %s, whose body cannot be decompressed: %v", placeOf(m), err)
		return nil
	case o.flags.JSON:
		err = o.JSON(recordOf(string(o.flags.Topic), m, body))
	case o.flags.Verbose:
		err = o.Linef("%s  %s", heading(m), body)
	default:
		err = o.Body(body)
	}
	if printed := o.printed.Add(1); err == nil && o.flags.Count != nil && printed == *o.flags.Count {
		return errEnough
	}
	return err
}

func placeOf(m *inspect.Message) string { return fmt.Sprintf("%s/%d@%d", m.Broker, m.Queue, m.Offset) }

func heading(m *inspect.Message) string {
	words := []string{lines.FormatTime(m.StoredAt), placeOf(m), m.ID}
	if m.Tag != "" {
		words = append(words, "tag="+m.Tag)
	}
	if len(m.Keys) > 0 {
		words = append(words, "keys="+strings.Join(m.Keys, ","))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		words = append(words, fmt.Sprintf("%s=%q", name, m.Properties[name]))
	}
	return strings.Join(words, " ")
}

func recordOf(topic string, m *inspect.Message, body []byte) *lines.Record {
	record := &lines.Record{
		Topic: topic, Broker: m.Broker, Queue: m.Queue, Offset: m.Offset,
		BornAt: lines.FormatTime(m.BornAt), StoredAt: lines.FormatTime(m.StoredAt),
		ID: m.ID, Tag: m.Tag, Keys: m.Keys, Properties: m.Properties, ShardingKey: m.ShardingKey, Flag: m.Flag,
		SystemProperties: m.System,
	}
	record.SetBody(body)
	return record
}
