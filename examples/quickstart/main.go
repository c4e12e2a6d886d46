// Quickstart sends messages in all three modes to a cluster that it starts
// itself, stops a broker, keeps sending, prints what was stored, and reads it back.
//
// With NAMESRV_ADDR set, it uses that cluster instead.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/consumer"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

const topic = "quickstart"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	err := run(ctx, os.Stdout, os.Getenv("NAMESRV_ADDR"))
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, nameServers string) error {
	if nameServers == "" {
		return runOnBundledCluster(ctx, out)
	}
	p, err := producer.New(producer.WithNameServers(nameServers))
	if err != nil {
		return err
	}
	if err := errors.Join(sendInEachMode(ctx, out, p), p.Close(ctx)); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nA consumer reads:")
	return readBack(ctx, out, []string{nameServers}, 3)
}

func runOnBundledCluster(ctx context.Context, out io.Writer) (err error) {
	cluster, err := embedded.Start(embedded.WithBrokers(2), embedded.WithTopic(topic, 1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()

	if err := sendInEachMode(ctx, out, p); err != nil {
		return err
	}
	// Nothing acknowledges a oneway message, so ask the cluster.
	if _, err := cluster.WaitMessages(ctx, topic, 3); err != nil {
		return err
	}

	fmt.Fprintln(out, "\nStopping broker-a.")
	cluster.Broker("broker-a").Stop()
	for i := 1; i <= 3; i++ {
		result, err := p.Send(ctx, message(fmt.Sprintf("hello %d after the stop", i)))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Send:       %s\n", describe(result))
	}

	fmt.Fprintln(out, "\nThe cluster stored:")
	for _, m := range cluster.Messages(topic) {
		fmt.Fprintf(out, "  %s  %s\n", m.Broker, m.Body)
	}

	fmt.Fprintln(out, "\nRestarting broker-a. A consumer reads:")
	if err := cluster.Broker("broker-a").Restart(); err != nil {
		return err
	}
	return readBack(ctx, out, cluster.NameServers(), cluster.MessageCount(topic))
}

// readBack prints the next n messages that the group "quickstart" has not read.
func readBack(ctx context.Context, out io.Writer, nameServers []string, n int) error {
	c, err := consumer.New(connect.Config{NameServers: nameServers}, "quickstart",
		consumer.WithTopic(topic), consumer.WithStart(consumer.Earliest), consumer.WithConcurrency(1))
	if err != nil {
		return err
	}

	// Run calls the handler for each message, until its context ends.
	reading, stop := context.WithCancel(ctx)
	defer stop()
	err = c.Run(reading, func(_ context.Context, m *consumer.Message) error {
		fmt.Fprintf(out, "  %s  %q\n", m.Queue.Broker, m.Body)
		if n--; n == 0 {
			stop()
		}
		return nil
	})
	return errors.Join(err, ctx.Err())
}

func sendInEachMode(ctx context.Context, out io.Writer, p *producer.Producer) error {
	// Send waits for the broker's acknowledgement.
	result, err := p.Send(ctx, message("hello, sync"))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Send:       %s\n", describe(result))

	// SendAsync returns at once, and calls back exactly once.
	err = p.SendAsync(ctx, message("hello, async"), func(result producer.Result, err error) {
		if err != nil {
			fmt.Fprintf(out, "SendAsync:  %v\n", err)
			return
		}
		fmt.Fprintf(out, "SendAsync:  %s\n", describe(result))
	})
	if err != nil {
		return err
	}

	// SendOneway asks for no acknowledgement.
	if err := p.SendOneway(ctx, message("hello, oneway")); err != nil {
		return err
	}

	// Flush waits for everything that was accepted so far.
	if err := p.Flush(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, "SendOneway: written")
	return nil
}

func message(body string) *producer.Message {
	return &producer.Message{Topic: topic, Body: []byte(body)}
}

func describe(r producer.Result) string {
	return fmt.Sprintf("stored on %s, queue %d, offset %d", r.Queue.Broker, r.Queue.ID, r.Offset)
}
