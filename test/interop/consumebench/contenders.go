package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	official "github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/consumer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

// childVariable makes this program the process of a contender.
const childVariable = "LIFTOFF_CONSUMEBENCH_CHILD"

// The contenders. Each has its default settings, and starts at the earliest message.
const (
	liftoff    = "liftoff"
	officialGo = "official Go"
	java       = "Java 5.x"
	rawPulls   = "raw pulls"
)

// serve obeys the parent until it hangs up.
func serve() error {
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o order
		if err := in.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		m := newMeter(o)
		consume := map[string]func(*meter) error{liftoff: consumeWithLiftoff, officialGo: consumeWithOfficialGo, rawPulls: pullRaw}[o.Contender]
		if err := consume(m); err != nil {
			return err
		}
		if err := out.Encode(m.result); err != nil {
			return err
		}
	}
}

func consumeWithLiftoff(m *meter) error {
	c, err := consumer.New(connect.Config{NameServers: []string{m.NameServer}}, m.Group, consumer.WithTopic(m.Topic), consumer.WithStart(consumer.Earliest))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		if m.BlockedQueues > 0 {
			m.weigh(c)
		}
		<-m.done
		cancel()
	}()
	return c.Run(ctx, func(_ context.Context, message *consumer.Message) error {
		if m.BlockedQueues > 0 {
			<-m.done
		} else {
			m.see(message.Body)
		}
		return nil
	})
}

// weigh ends the turn once c reads all queues, and its buffer has stopped growing.
func (m *meter) weigh(c *consumer.Consumer) {
	for before := -1; ; before = m.result.Buffered {
		time.Sleep(3 * time.Second)
		stats := c.Stats()
		if m.result.Buffered = stats.BufferedBytes; len(stats.Queues) >= m.BlockedQueues && stats.BufferedBytes == before && before > 0 {
			break
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	m.result.Memory = memory.Sys
	close(m.done)
}

func consumeWithOfficialGo(m *meter) error {
	peer.SilenceGoClient()
	c, err := rocketmq.NewPushConsumer(
		official.WithNsResolver(primitive.NewPassthroughResolver([]string{m.NameServer})),
		official.WithGroupName(m.Group),
		official.WithInstance(m.Group),
		official.WithConsumeFromWhere(official.ConsumeFromFirstOffset),
	)
	if err != nil {
		return err
	}
	err = c.Subscribe(m.Topic, official.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (official.ConsumeResult, error) {
		for _, message := range messages {
			m.see(message.Body)
		}
		return official.ConsumeSuccess, nil
	})
	if err != nil {
		return err
	}
	if err := c.Start(); err != nil {
		return err
	}
	<-m.done
	return c.Shutdown()
}
