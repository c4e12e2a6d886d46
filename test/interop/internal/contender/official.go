package contender

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/liftoff/liftoff/test/interop/internal/load"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

type official struct{ producer rocketmq.Producer }

func openOfficial(w *load.Work) (official, error) {
	peer.SilenceGoClient()
	p, err := rocketmq.NewProducer(
		producer.WithNsResolver(primitive.NewPassthroughResolver([]string{w.NameServer})),
		producer.WithGroupName(group),
		producer.WithInstanceName(rand.Text()), // Clients of one name share their routes.
		producer.WithSendMsgTimeout(load.Timeout),
		producer.WithCredentials(primitive.Credentials{AccessKey: w.AccessKey, SecretKey: w.SecretKey}),
		producer.WithTls(w.CertPEM != nil),
	)
	if err != nil {
		return official{}, err
	}
	return official{p}, p.Start()
}

func (c official) Send(m load.Message) error {
	return acknowledged(c.producer.SendSync(context.Background(), toOfficial(m)))
}

func (c official) SendOneway(m load.Message) error {
	return c.producer.SendOneWay(context.Background(), toOfficial(m))
}

func (c official) Async(done func(error)) func(load.Message) {
	callback := func(_ context.Context, result *primitive.SendResult, err error) { done(acknowledged(result, err)) }
	return func(m load.Message) {
		if err := c.producer.SendAsync(context.Background(), callback, toOfficial(m)); err != nil {
			done(err)
		}
	}
}

func (c official) close() error { return c.producer.Shutdown() }

func toOfficial(m load.Message) *primitive.Message {
	message := primitive.NewMessage(m.Topic, m.Body)
	if m.Labels.Tag != "" {
		message.WithTag(m.Labels.Tag)
	}
	if len(m.Labels.Keys) > 0 {
		message.WithKeys(m.Labels.Keys)
	}
	for name, value := range m.Labels.Properties {
		message.WithProperty(name, value)
	}
	return message
}

func acknowledged(result *primitive.SendResult, err error) error {
	if err == nil && result.Status != primitive.SendOK {
		return fmt.Errorf("send status %d", result.Status)
	}
	return err
}
